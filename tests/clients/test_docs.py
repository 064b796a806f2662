"""The examples that need a live site. A page's blocks in one language make one program."""

import os
import re
import subprocess
import sys

import pytest

from masheev_django.models import ToolCall
from tests.support import call

from .node import BUILT_CLIENT, ROOT

MEASURE = call("free_space", path=".")
AS_A_PAGE = """
globalThis.location = new URL(process.env.MASHEEV_URL);
on("turn", async ({ content, pendingApproval }) => {
  if (pendingApproval) sdk.postMessage({ type: "approval:decide", ...pendingApproval, approved: true });
  if (content === "At nine.") await sdk.updateTools([bookSeat]), sdk.sendMessage("Book it");
  if (content === "Held.") console.log(content), process.exit();
});
"""


@pytest.fixture
def run_page(server, key):
    def run_page(page, language, before=""):
        blocks = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.M | re.S)
        source = "\n".join([before, *blocks]).replace('"masheev-django"', f'"{BUILT_CLIENT}"')
        command = [sys.executable, "-"] if language == "python" else ["node", "--input-type=module"]
        env = os.environ | {"MASHEEV_URL": f"{server.url}/masheev/", "MASHEEV_KEY": key}
        done = subprocess.run(
            command, input=source, cwd=ROOT / "frontend", env=env, capture_output=True, text=True, timeout=90
        )
        assert (done.returncode, done.stderr) == (0, "")
        assert {each.state for each in ToolCall.objects.all()} <= {"succeeded"}
        return done.stdout.splitlines()

    return run_page


@pytest.mark.parametrize(
    ("page", "language", "replies", "printed"),
    [
        ("api.md", "python", ["Hi."], ["Hi."]),
        ("interop.md", "js", [call("send_note", to="sales"), "Sent."], ["Sent."]),
        ("interop.md", "python", [call("clock"), "Noon."], ["Noon."]),
        ("program-clients.md", "js", [MEASURE, "Plenty."], ["Plenty."]),
        (
            "program-clients.md",
            "python",
            [MEASURE, "Plenty.", MEASURE, '{"free_bytes": 5}', MEASURE, "Enough."],
            ["Plenty.", "free_bytes=5", "Enough."],
        ),
    ],
)
def test_a_pages_examples_work(run_page, model, page, language, replies, printed):
    model.script(*replies)
    assert run_page(page, language) == printed


def test_the_examples_of_tools_in_the_page_work(run_page, model):
    model.script(
        call("find_sailings", island="Ouessant"), "At nine.", call("book_seat", time="09:00"), "Held."
    )
    assert run_page("client-tools.md", "js", AS_A_PAGE) == ["Held."]
    assert model.results == ['{"times":["09:00","16:30"]}', '{"held":"09:00"}']
