"""The committed description of the API: fresh, true of a real server, and out of the host's way."""

import json
import os
import subprocess
import sys

from tests.clients.node import ROOT
from tests.support import call

DESCRIPTION = ROOT / "docs" / "openapi.json"
REFRESH = (
    "Run: python -m masheev_django.interop.openapi > docs/openapi.json && node frontend/scripts/protocol.js"
)
CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
    "negative_data_rejection",
    "unsupported_method",
]


def run(*command, cwd=ROOT, **options):
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=170, **options)


def test_the_description_is_fresh():
    made = run(sys.executable, "-m", "masheev_django.interop.openapi")
    assert made.stderr == ""
    assert json.loads(made.stdout) == json.loads(DESCRIPTION.read_text()), REFRESH


def test_the_typescript_types_are_fresh():
    checked = run("node", "frontend/scripts/protocol.js", "--check")
    assert checked.returncode == 0, checked.stderr + REFRESH


def test_a_hosts_own_schema_has_none_of_our_paths_and_no_warnings(make_server, settings):
    site = make_server(
        INSTALLED_APPS=[*settings.INSTALLED_APPS, "drf_spectacular"],
        REST_FRAMEWORK={"DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema"},
    )
    schema = json.loads(
        site.manage("spectacular", "--format=openapi-json", "--fail-on-warn", "--skip-checks")
    )
    assert not [path for path in schema["paths"] if "masheev" in path]
    assert "Turn" not in schema["components"].get("schemas", {})


def test_schemathesis_finds_no_mismatch_and_no_server_error(server, model, user, key, tmp_path):
    """Real ids let its requests past the 404, into conversations that are done, paused and doomed."""
    visitor = server.visitor(user, tools=[{"name": "pick"}])
    model.script(call("pick"), call("send_note", to="sales"))
    visitor.answer(visitor.say("Pick and write"), "picked")
    paused, visitor.conversation_id = visitor.conversation_id, None
    busy = visitor.say("Hello")["conversationId"]
    doomed = visitor.post("conversations/").json()["conversationId"]
    (tmp_path / "schemathesis.toml").write_text(f"""
headers = {{ Authorization = "Bearer {visitor.token}" }}
parameters = {{ conversation_id = "{busy}", slug = "default", wait = 0 }}

[[operations]]
include-operation-id = ["getConversation", "getEvents", "getTurn"]
parameters = {{ conversation_id = "{paused}", wait = 0 }}

[[operations]]
include-operation-id = "deleteConversation"
parameters = {{ conversation_id = "{doomed}" }}

[[operations]]
include-operation-id = "openSession"
headers = {{ Authorization = "Bearer {key}" }}
""")
    done = run(
        *(sys.executable, "-m", "schemathesis.cli", "run", DESCRIPTION, "--url", f"{visitor.url}api"),
        *("--checks", ",".join(CHECKS), "--phases", "coverage,fuzzing", "--seed", "1", "--no-color"),
        *("--max-examples", os.environ.get("FUZZ_EXAMPLES", "10"), "--generation-database", "none"),
        *("--suppress-health-check", "all"),
        cwd=tmp_path,
    )
    print(done.stdout)
    assert done.returncode == 0, done.stderr
