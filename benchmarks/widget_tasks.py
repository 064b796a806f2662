"""The longest task that the widget puts on Chromium's main thread: `python -m benchmarks.widget_tasks`.

CPU time is the verdict, because wall time also counts whatever else the machine is running.
"""

import json
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

from tests.support import chromium, say
from tests.support.model_server import ModelServer
from tests.support.site_server import SiteServer, sqlite_at

LIMIT_MS = 50
WORDS = 5000
MESSAGES = 500

PAGE = """<!doctype html><script src="/static/masheev/widget.js"></script><script>
Masheev.init().open();
const frame = () => new Promise(requestAnimationFrame);
const root = () => document.querySelector("masheev-widget")?.shadowRoot;
async function until(condition) {
  for (const start = Date.now(); !condition(); await frame()) {
    if (Date.now() - start > 90_000) throw new Error(`Timed out at: ${root()?.textContent.slice(-200)}`);
  }
  await frame();
}
const answered = () => until(() => root()?.querySelector(".row:last-child .actions"));
const ask = text => new Promise((done, fail) => {
  const off = Masheev.on("turn", () => done(off()));
  Masheev.sendMessage(text).catch(fail);
});
const scrollToStart = () => until(() => {
  root().querySelector("[role=log]").scrollTop = 0;
  return root().querySelector(".greeting");
});
</script>"""

SENTENCE = "The **kettle** heats water and a [filter](/filter) holds `coffee` "
SECTION = (
    f"## A heading\n\n{SENTENCE * 4}\n\n- {SENTENCE}\n- {SENTENCE}\n\n"
    "| Product | Price |\n|---|--:|\n| Kettle | $72 |\n\n```python\nprint('one line of code')\n```\n\n"
)


def repeated(piece):
    """As many pieces as make `WORDS` words, not counting Markdown's marks."""
    words = sum(any(map(str.isalnum, word)) for word in piece.split())
    return piece * -(-WORDS // words)


ANSWERS = {
    "mixed Markdown": repeated(SECTION),
    "one list": repeated(f"- {SENTENCE}\n"),
    "one paragraph": repeated(SENTENCE),
}


@contextmanager
def traced(browser, page, name, results):
    browser.start_tracing(page=page, categories=["disabled-by-default-devtools.timeline"])
    yield
    events = json.loads(browser.stop_tracing())["traceEvents"]
    main = {(e["pid"], e["tid"]) for e in events if e.get("args", {}).get("name") == "CrRendererMain"}
    tasks = [e for e in events if e["name"] == "RunTask" and "tdur" in e and (e["pid"], e["tid"]) in main]
    cpu, wall = (max(task[key] for task in tasks) / 1000 for key in ("tdur", "dur"))
    results.append(cpu)
    print(f"| {name} | {cpu:.0f} | {wall:.0f} |", flush=True)


def measure(browser, site, model):
    results = []

    def visit():
        page = browser.new_page()
        page.goto(f"{site.url}/static/page.html")
        return page

    def reload(page, name):
        with traced(browser, page, f"{name}, after a reload", results):
            page.reload()
            page.evaluate("answered()")

    print("| case | longest task, CPU ms | wall ms |\n|---|--:|--:|")
    for shape, text in ANSWERS.items():
        name = f"{WORDS:,} words of {shape}"
        model.script(say(text, delay=0.001))
        page = visit()
        with traced(browser, page, f"{name}, streamed", results):
            page.evaluate("ask('Go').then(answered)")
        reload(page, name)
        page.close()

    name = f"{MESSAGES} messages"
    model.default = say([SECTION])
    page = visit()
    with traced(browser, page, f"{name}, as they arrive", results):
        page.evaluate(
            f"async () => {{ for (let n = 0; n < {MESSAGES // 2}; n++) await ask('Question ' + n) }}"
        )
    reload(page, name)
    with traced(browser, page, f"{name}, scrolled back to the first", results):
        page.evaluate("scrollToStart()")
    page.add_init_script("delete window.WebSocket")
    reload(page, f"{name} over HTTP")
    return results


def main():
    with TemporaryDirectory() as folder, ModelServer() as model, sync_playwright() as playwright:
        site = SiteServer(
            Path(folder),
            DATABASES=sqlite_at(Path(folder, "db.sqlite3")),
            MASHEEV={
                "MODELS": {"default": {"PROVIDER": "openai", "MODEL": "scripted", "BASE_URL": model.url}}
            },
            STATICFILES_DIRS=[folder],
        )
        Path(folder, "page.html").write_text(PAGE)
        site.manage("migrate")
        with site:
            longest = max(measure(chromium.launch(playwright), site, model))
    if longest > LIMIT_MS:
        sys.exit(f"A task took {longest:.0f} ms, and the limit is {LIMIT_MS}.")


if __name__ == "__main__":
    main()
