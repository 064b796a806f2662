"""What the page's cookie requests add to a GET view tool's call: `python -m benchmarks.cookie_exchange`."""

import sqlite3
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

from tests.support import call, chromium
from tests.support.model_server import ModelServer
from tests.support.site_server import SiteServer, sqlite_at

WARM_UP, TURNS = 3, 15

PAGE = """<!doctype html><script src="/static/masheev/widget.js"></script><script>
Masheev.init().open();
const ask = () => new Promise((done, fail) => {
  const start = performance.now();
  const off = Masheev.on("turn", () => { off(); done(performance.now() - start); });
  Masheev.sendMessage("Show my basket").catch(fail);
});
</script>"""

# A page that is not told to exchange cookies never does, and no call waits for it.
WITHOUT_EXCHANGE = """const json = Response.prototype.json;
Response.prototype.json = async function () {
  const answer = await json.call(this);
  delete answer.exchangeCookies;
  return answer;
};"""

LAST_CALL = """SELECT (julianday(finished_at) - julianday(created_at)) * 86400000, state
FROM masheev_toolcall ORDER BY created_at DESC LIMIT 1"""


def measure(browser, site, model, database):
    pages = {"with the exchange": browser.new_page(), "without": browser.new_page()}
    pages["without"].add_init_script(WITHOUT_EXCHANGE)
    times = {name: [] for name in pages}
    for page in pages.values():
        page.goto(f"{site.url}/static/page.html")
    for _ in range(WARM_UP + TURNS):
        for name, page in pages.items():
            model.script(call("show_basket"), "It is empty.")
            turn = page.evaluate("ask()")
            took, state = database.execute(LAST_CALL).fetchone()
            assert state == "succeeded"
            times[name].append((took, turn))
    print("| page | call, ms | whole turn, ms |\n|---|--:|--:|")
    for name, pairs in times.items():
        calls, turns = zip(*pairs[WARM_UP:], strict=True)
        print(
            f"| {name} | {median(calls):.0f} ({min(calls):.0f} to {max(calls):.0f}) | {median(turns):.0f} |"
        )


def main():
    with TemporaryDirectory() as folder, ModelServer() as model, sync_playwright() as playwright:
        path = Path(folder, "db.sqlite3")
        site = SiteServer(
            Path(folder),
            base="tests.hosts.cookie_basket.settings",
            DATABASES=sqlite_at(path),
            MASHEEV={
                "MODELS": {"default": {"PROVIDER": "openai", "MODEL": "scripted", "BASE_URL": model.url}}
            },
            STATICFILES_DIRS=[folder],
        )
        Path(folder, "page.html").write_text(PAGE)
        site.manage("migrate")
        with site, closing(sqlite3.connect(path)) as database:
            measure(chromium.launch(playwright), site, model, database)


if __name__ == "__main__":
    main()
