from random import Random

from playwright.sync_api import expect

from tests.support import Gate, say

from .driver import DOCUMENT, EMBEDDED, words

SHAPES = "all => all.map(one => [one.textContent, [...one.querySelectorAll('*')].map(node => node.tagName)])"


def test_markdown_comes_out_the_same_streamed_or_whole(visit, model, page):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    model.script(say(list(DOCUMENT), delay=0.004))
    chat = visit(EMBEDDED).ask(answer="quoted")
    answer = chat.answers
    expect(answer.locator("p").nth(1)).to_contain_text("Some bold, leaning, gone and a < b text & 5 < 6, 😀.")
    expect(answer.locator("ol > li")).to_have_count(2)
    expect(answer.locator("li li")).to_have_text("nested")
    expect(answer.get_by_role("cell")).to_have_text(["ab", "1"])
    assert answer.locator("a").evaluate_all(
        "all => all.map(a => [a.pathname + a.search, a.target, a.rel])"
    ) == [
        ["/orders/", "", ""],
        ["/?a=1&b=2", "_blank", "noopener noreferrer"],
        ["/ref", "_blank", "noopener noreferrer"],
    ]
    streamed = answer.evaluate_all(SHAPES)
    page.reload()
    expect(answer).to_contain_text("quoted")
    assert answer.evaluate_all(SHAPES) == streamed

    answer.get_by_role("button", name="Copy").click()
    expect(chat.button("Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == 'if a < b:\n\n    print("&amp;")'


def test_any_markdown_ends_up_as_if_it_had_come_whole(visit, model, page):
    pieces = [
        "- ",
        "1. ",
        "> ",
        "  ",
        "\n",
        "\n",
        "\n\n",
        "**",
        "`",
        "```",
        "word ",
        "word ",
        "[a](/b)",
        "![]()",
    ]
    pieces += ["| a |\n|---|\n", "---", "# ", "<i>", "[ ] ", "\\", "\t", "😀"]
    chosen = Random(4)
    chat = visit(EMBEDDED)
    for number in range(5):
        model.script(say([*chosen.choices(pieces, k=70), f"\nend{number}"], delay=0.012))
        chat.ask(f"Sample {number}", answer=f"end{number}")
    streamed = chat.answers.evaluate_all(SHAPES)
    page.reload()
    expect(chat.button("Good answer")).to_have_count(5)
    assert chat.answers.evaluate_all(SHAPES) == streamed


def test_html_and_script_links_stay_text(visit, model):
    markup = '<b onclick="alert(1)">x</b> <script>alert(1)</script>'
    model.script(f"{markup} [a](javascript:alert(1)) [b](JaVa&#115;cript:alert(1)) [c](data:text/html,x) end")
    chat = visit(EMBEDDED).ask(markup, answer="end")
    expect(chat.answers).to_have_text(f"{markup} a b c end")
    expect(chat.log.locator("a, b, script")).to_have_count(0)


def test_images_load_only_from_allowed_hosts_even_while_streaming(visit, model, page, inbox, server):
    allowed, other = (f"{name}.localhost:{server.port}" for name in ("pictures", "other"))
    inbox(image_hosts=[allowed])
    text = (
        f'![x](http://{other}/?q=secret) <img src="http://{other}/?q=secret"> ![y](//{allowed}@{other}/a) '
        f"![own](/logout/) ![z][r] ![shown](http://{allowed}/favicon.ico) end\n\n[r]: http://{other}/r"
    )
    model.script(say(list(text), delay=0.004))
    images = []
    page.on("request", lambda request: request.resource_type == "image" and images.append(request.url))
    page.on("request", lambda request: other in request.url and images.append(request.url))
    chat = visit(EMBEDDED).ask(answer="end")
    expect(chat.answers.locator("img")).to_have_attribute("alt", "shown")
    assert {url for url in images if not url.endswith("favicon.ico")} == set()


def test_markdown_nested_beyond_reason_is_shown_as_text(visit, model):
    model.script(say([">" * 9000 + " deep"]))
    visit(EMBEDDED).ask(answer="deep")


def test_scrolling_up_and_selecting_hold_while_the_answer_streams(visit, model, page):
    lines = [f"{words(n, n + 3)}\n\n" for n in range(0, 240, 3)]
    model.script(say(lines, gate=(gate := Gate(after=40)), delay=0.003))
    chat = visit(EMBEDDED)
    chat.say("Count")
    expect(chat.answers.get_by_text(words(117, 120))).to_be_in_viewport()

    chat.log.evaluate("log => log.scrollTop = 100")
    chat.answers.get_by_text(words(9, 12)).click(click_count=3)
    position = chat.log.evaluate("log => log.scrollTop")
    gate.release()
    expect(chat.button("Good answer")).to_be_attached()
    chat.next_frames()
    assert chat.log.evaluate("log => log.scrollTop") == position
    assert page.evaluate("getSelection().toString().trim()") == words(9, 12)

    expect(chat.button("Go to the latest message")).to_be_visible()
    chat.ask("More")
    expect(chat.answers.last).to_be_in_viewport()


def test_a_long_conversation_shows_its_end_and_loads_the_rest_on_scrolling(visit, page):
    chat = visit(EMBEDDED).ask("m0")
    page.evaluate(
        """async () => {
          for (let n = 1; n < 25; n++) {
            await new Promise(done => { Masheev.on("turn", done); Masheev.sendMessage("m" + n) });
          }
        }"""
    )
    page.reload()
    expect(chat.questions.last).to_have_text("m24")
    expect(chat.questions.last).to_be_in_viewport()
    expect(chat.questions).to_have_count(20)

    oldest_shown = chat.log.get_by_text("m5", exact=True)
    expect(oldest_shown).to_be_attached()
    chat.log.evaluate("log => log.scrollTop = 0")
    expect(chat.questions).to_have_text([f"m{n}" for n in range(25)])
    expect(oldest_shown).to_be_in_viewport()


AS_MODELS_WRITE = {
    "2~4 days and 5~8 euros, ~~not~~ ~3~": "2~4 days and 5~8 euros, <del>not</del> ~3~",
    "**运费：**满百包邮**注意**": "<strong>运费：</strong>满百包邮<strong>注意</strong>",
    "这是**“重点”**内容": "这是<strong>“重点”</strong>内容",
    "**배송(무료)**은": "<strong>배송(무료)</strong>은",
    "f(**a), g(**b) and (a+b)**2": "f(**a), g(**b) and (a+b)**2",
    "&rarr; &le; &Uuml;&ccedil; &frac12; &nosuch; &quml;": "→ ≤ Üç ½ &amp;nosuch; &amp;quml;",
    "Free[^1]": "Free<sup>1</sup>",
    "[^1]: source": "<sup>1</sup>: source",
    "[Note]: careful": "[Note]: careful",
    "见 https://example.com/a。谢谢": "见 <a>https://example.com/a</a>。谢谢",
}


def test_markdown_is_read_as_models_write_it(visit, model):
    model.script(say(list("\n\n".join([*AS_MODELS_WRITE, "end"])), delay=0.002))
    chat = visit(EMBEDDED).ask(answer="end")
    drawn = chat.answers.locator("p").evaluate_all(
        "all => all.map(p => p.innerHTML.replace(/<a [^>]*>/, '<a>'))"
    )
    assert drawn == [*AS_MODELS_WRITE.values(), "end"]


def test_text_runs_in_the_direction_of_most_of_its_words(visit, model):
    arabic, english = "Kindle Paperwhite متوفر الآن في المتجر.", "مرحبا is how you say hello."
    model.script(say([*f"{arabic}\n\n- Kindle متوفر اليوم\n\n{english}"], delay=0.004))
    chat = visit(EMBEDDED)
    chat.input.fill(arabic)
    expect(chat.input).to_have_css("direction", "rtl")
    chat.ask(arabic, answer="hello")
    directions = "all => all.map(one => getComputedStyle(one).direction)"
    assert chat.log.locator(".user, .assistant :is(p, ul)").evaluate_all(directions) == [*["rtl"] * 3, "ltr"]
