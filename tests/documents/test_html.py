"""HTML becomes Markdown that holds its content and structure, and nothing else."""

import pytest
from markdown_it import MarkdownIt

from masheev_django.documents.html import Html, to_markdown

PAGE = """<!doctype html><html><head><title>Returns | Acme</title><style>p {}</style></head>
<body class="cookie-banner-open"><a class="skip-link" href="#main">Skip</a>
<header><h1>Acme</h1><nav><a href="/">Home</a></nav></header>
<div id="cookie-banner"><p>We use cookies.</p><button>OK</button></div>
%s
<aside>Related</aside><footer>© Acme</footer><masheev-widget>Chat</masheev-widget><script>go()</script>"""
CONTENT = "<h1>Returns</h1><p>You have <b>45</b>\n  days.</p>"


@pytest.mark.parametrize("wrapper", ["<main>%s</main>", "<div>%s</div>", "<main></main><div>%s</div>"])
def test_what_surrounds_the_content_is_left_out(wrapper):
    assert to_markdown(PAGE % wrapper % CONTENT) == "# Returns\n\nYou have 45 days."


@pytest.mark.parametrize(
    "unread",
    [
        "<p hidden>No</p>",
        '<p style="color: red; DISPLAY : none">No</p>',
        '<p style="visibility:hidden">No</p>',
        '<p class="d-none">No</p>',
        '<p aria-hidden="true">No</p>',
        "<div data-masheev-private><main>No</main></div>",
        '<div role="tabpanel" data-masheev-private>No</div>',
        "<h2><span data-masheev-private>No</span></h2>",
        "<pre><span data-masheev-private>No</span></pre>",
        "<table><tr data-masheev-private><td>No<td>No<tr><td><i data-masheev-private>No</i><td></table>",
        "<form><label>No</label><input value=No><select><option>No</select><button>No</button></form>",
        "<dialog open>No</dialog><template>No</template><!-- No -->",
    ],
)
def test_what_is_hidden_private_or_a_control_is_left_out(unread):
    assert to_markdown(f"<p>Yes</p>{unread}") == "Yes"


@pytest.mark.parametrize(
    ("html", "markdown"),
    [
        ("", ""),
        ("Fish &amp; chips", "Fish & chips"),
        ("1 High St<br>Leeds", "1 High St\nLeeds"),
        ('<p class="hidden md:block" style="overflow:hidden;border:none">Wide</p>', "Wide"),
        ('<div class="cookie-policy">We set two.</div>', "We set two."),
        ("<article><header><h2>News</h2></header>Text</article>", "## News\n\nText"),
        ("<p><del>£30</del> £20, 10<sup>3</sup> <img alt=Visa src=v.png></p>", "~~£30~~ £20, 10^3 Visa"),
        (
            '<a href="/a b(1)"> Go </a><a href="javascript:x()">Run</a> <a href="#a">Up</a>',
            "[Go](/a%20b%281%29) Run Up",
        ),
        ('<a href="/mug"><h3>Mug</h3><p>£5</p></a>', "### Mug\n\n£5"),
        ("<ol start=3><li>A<ul><li>B<li><p>C</ul><li>D</ol>End", "3. A\n   - B\n   - C\n4. D\n\nEnd"),
        ("<ul><li><h3>Why?</h3>Because.<li><h3>How?</h3>So.</ul>", "### Why?\n\nBecause.\n\n### How?\n\nSo."),
        ("<ol><li>A<h3>Mug</h3>£5<li>B</ol>", "1. A\n\n### Mug\n\n£5\n\n2. B"),
        ("<blockquote><p>A<p>B</blockquote>", "> A\n>\n> B"),
        ("<pre>a\n  ```\n# b</pre>", "````\na\n  ```\n# b\n````"),
        ("<h2>FAQ</h2><details><summary>Why?</summary>Because.</details>", "## FAQ\n\n### Why?\n\nBecause."),
        (
            "<dl><dt>Why?<dd>Because.<dt>Weight:<dd><p>2 kg<dt>Alone</dl>",
            "## Why?\n\nBecause.\n\nWeight: 2 kg\n\nAlone",
        ),
        (
            '<h3><button aria-expanded="false" aria-controls="a">Sizes</button></h3>'
            '<div id="a" hidden>S to L</div>',
            "### Sizes\n\nS to L",
        ),
        ("<table><tr><td><h2>Left</h2>A<td><p>B<p>C</table>", "## Left\n\nA\n\nB\n\nC"),
    ],
)
def test_structure_is_kept(html, markdown):
    assert to_markdown(html) == markdown


def test_each_row_of_a_table_with_merged_cells_can_be_read_alone():
    html = """<table><caption>Rates</caption><tr><th>Zone<th>Small<th>Large
    <tr><td rowspan=2>EU<td>5 | 6<td><p>9<p>or 10<tr><td colspan=2>Free</table>"""
    assert to_markdown(html).splitlines() == [
        "Rates",
        "",
        "| Zone | Small | Large |",
        "| --- | --- | --- |",
        "| EU | 5 \\| 6 | 9 or 10 |",
        "| EU | Free | Free |",
    ]


def test_text_that_looks_like_markdown_stays_text():
    text = to_markdown("<p># 1 seller<p>```<p>&lt;script><p>Total<br>===<p>> 5 kg")
    assert {token.tag for token in MarkdownIt().parse(text)} == {"p", ""}


def test_a_page_may_nest_deeper_than_python():
    assert to_markdown("<div><span>" * 2000 + "Deep") == "Deep"


@pytest.mark.parametrize(
    ("html", "title"),
    [
        ("<title>Returns | Acme</title>", "Returns"),
        ("<title>Acme – Returns</title><main><h1>Returns</h1></main>", "Returns"),
        ("<title>Returns - Acme</title><header><h1>Acme</h1></header>", "Returns"),
        ("<title>Acme</title><main><h1>Returns</h1></main>", "Returns"),
        ("<title>Acme</title><div><h1>Returns</h1></div>", "Returns"),
        ("<title>Acme | Returns</title><meta property=og:site_name content=Acme>", "Returns"),
        ("<title>Mug - blue | Acme</title><h1>Mug - blue</h1>", "Mug - blue"),
        ("<title>Returns</title><h1 data-masheev-private>Secret</h1>", "Returns"),
        ("<p>Text", ""),
    ],
)
def test_the_title_is_without_the_sites_name(html, title):
    assert Html(html).title() == title
