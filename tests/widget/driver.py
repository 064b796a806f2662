import json
from pathlib import Path

from playwright.sync_api import expect

from tests.support import wait_until
from tests.support.widget import Widget

PACKAGES = Path(__file__).parents[2] / "frontend" / "node_modules"
PHONE = {"viewport": {"width": 390, "height": 780}, "has_touch": True, "is_mobile": True}
EMBEDDED = 'mode="embedded"'
DOCUMENT = """# Title

Some **bold**, *leaning*, ~~gone~~ and `a < b` text &amp; 5 < 6, 😀.\r
Next line, [inside](/orders/), [outside](https://example.com/?a=1&b=2) and [later][ref].

1. one

   more of one
2. two
   - nested

| Name | Price |
|---|--:|
| a<br>b | 1 |

```python
if a < b:

    print("&amp;")
```

> quoted

[ref]: https://example.com/ref
"""


def html(tag="", script="", *, head="", before="", language="en"):
    """A page's template. With `tag=None` it has no widget."""
    widget = "" if tag is None else f"{{% masheev_widget {tag} %}}"
    return (
        f"{{% load masheev i18n %}}<!doctype html><html lang={language}><head><title>Page</title>"
        f'<meta name="viewport" content="width=device-width">{head}</head><body>{before}'
        f'{{% language "{language}" %}}{widget}{{% endlanguage %}}{inline(script)}</body></html>'
    )


def inline(script, attributes=""):
    return script and f"<script {attributes}>{{% verbatim %}}{script}{{% endverbatim %}}</script>"


def script_at(server, source):
    """Serves JavaScript from the site, and returns its address."""
    return server.page(f"{{% verbatim %}}{source}{{% endverbatim %}}", {"Content-Type": "text/javascript"})


def tool(name, body="return 'done'", **options):
    """A client tool's source."""
    fields = json.dumps({"name": name, "description": "A tool.", **options})
    return f"{{...{fields}, execute: async (args, context) => {{ {body} }} }}"


def init(*tools):
    return f"Masheev.init({{tools: [{', '.join(tools)}]}});"


def record(*names):
    """A script that keeps the widget's events in `seen`."""
    return (
        f"window.seen ??= []; for (const name of {json.dumps(names)}) "
        "Masheev.on(name, value => seen.push([name, value ?? null]));"
    )


def words(start, end):
    return " ".join(f"w{number}" for number in range(start, end))


class Chat(Widget):
    def __init__(self, page):
        super().__init__(page)
        self.input = self.root.get_by_role("textbox", name="Message")
        self.panel = self.root.locator("[part~=panel]")
        self.log = self.root.get_by_role("log")
        self.questions = self.root.locator("[part~=message].user")
        self.tools = self.root.locator("[part~=tool]")
        self.errors = self.root.locator("[part~=error]")
        self.greeting = self.root.locator("[part~=greeting]")
        self.announcements = self.root.locator(".unseen[aria-live=polite] p")

    def ask(self, text="Hello", answer="OK."):
        """Sends a message and waits for the end of its turn."""
        self.say(text)
        expect(self.questions.last).to_have_text(text)
        last_row = self.root.locator(".row").last
        expect(last_row.locator(".assistant")).to_contain_text(answer)
        expect(last_row.locator(".actions")).to_be_attached()
        return self

    def until(self, condition):
        """Like `wait_until`, but lets Playwright deliver its events meanwhile."""
        return wait_until(lambda: self.page.wait_for_timeout(0) or condition())

    def seen(self, name):
        return [value for event, value in self.page.evaluate("seen") if event == name]

    def audit(self, selector="masheev-widget"):
        """Fails if axe finds anything in the widget, in either scheme."""
        self.page.evaluate((PACKAGES / "axe-core/axe.min.js").read_text())
        for scheme in ("light", "dark"):
            self.page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
            found = self.page.evaluate(
                "selector => axe.run(selector, {resultTypes: ['violations']})", selector
            )
            faults = [(scheme, one["id"], one["nodes"][0]["html"]) for one in found["violations"]]
            assert not faults, faults

    def next_frames(self):
        self.page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
