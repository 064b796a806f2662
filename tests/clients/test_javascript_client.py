"""What only the JavaScript client has, from the built bundle. `test_both_clients.py` has the rest."""

import json

import pytest

from masheev_django.models import Event, ToolCall
from tests.support import call, calls, wait_until

from .node import BUILT_CLIENT

SET_UP = """
const { MasheevClient } = await load(bundle);
globalThis.connect = (options) => new MasheevClient({ url, token, ...options }).conversations;
globalThis.conversations = connect();
globalThis.tool = (name, implementation, properties = {}, more = {}) => ({
  type: "function",
  function: { name, description: `Use ${name}.`, parameters: { type: "object", properties, ...more } },
  implementation,
});
globalThis.ask = (clientTools, more, through = conversations) =>
  through.create({ peerId: "default", messages: [{ role: "user", content: "Go" }], clientTools, ...more });
"""


@pytest.fixture
def js(node, server, key):
    node.run(SET_UP, bundle=BUILT_CLIENT, url=f"{server.url}/masheev", token=key)
    return node


def states(turn):
    return [tool["state"] for tool in turn["tools"]]


def test_every_parameter_type_arrives_and_omitted_ones_take_their_defaults(js, model):
    given = {"name": "Tern", "length": 9.5, "afloat": True, "crew": ["a"], "where": {"pier": {"n": 2}}}
    model.script(call("moor", **given))
    js.run("""
        const types = { name: "string", length: "number", afloat: "boolean", crew: "array", where: "object",
                        nights: "number" };
        const properties = Object.fromEntries(Object.entries(types).map(([name, type]) => [name, { type }]));
        const moor = tool("moor", ({ nights = 1, ...rest }) => ({ nights, ...rest }), properties);
        delete moor.function.description;
        await ask([moor]);
    """)
    assert json.loads(*model.results) == given | {"nights": 1}


def test_results_that_json_lacks_reach_the_model(js, model):
    model.script(calls(call("nothing"), call("loop")))
    turn = js.run("""
        const loop = {};
        loop.loop = loop;
        return ask([tool("nothing", () => undefined), tool("loop", () => loop)]);
    """)
    assert model.results[0] == "The tool ran and returned nothing." and "not JSON" in model.results[1]
    assert states(turn) == ["succeeded"] * 2


def test_resume_message_takes_a_message_id_or_picks_up_the_turn(js, model):
    model.script(call("clock"), "Noon.")
    turn = js.run("""
        const { conversationId, messageId } = await ask([tool("clock")]);
        const { executionId } = (await conversations.resumeMessage({ conversationId })).pendingAction;
        const toolResult = { executionId, success: true, output: 12 };
        return conversations.resumeMessage({ conversationId, messageId, toolResult });
    """)
    assert (turn["content"], model.results) == ("Noon.", ["12"])


def test_whatever_a_tool_throws_fails_its_call_and_the_turn_goes_on(js, model):
    model.script(calls(call("atOnce"), call("later"), call("bare"), call("weary"), call("wordy")), "Sorry.")
    turn = js.run("""
        return ask([
          tool("atOnce", () => { throw new Error("No radio."); }),
          tool("later", async () => { throw new TypeError("No line."); }),
          tool("bare", () => Promise.reject("No reason.")),
          tool("weary", async () => AbortSignal.abort(new Error("Gave up.")).throwIfAborted()),
          tool("wordy", () => { throw new Error("No".repeat(1e6)); }),
        ]);
    """)
    assert model.results[:4] == [
        "Error: No radio.",
        "Error: No line.",
        "Error: No reason.",
        "Error: Gave up.",
    ]
    assert (turn["content"], states(turn)) == ("Sorry.", ["failed"] * 5)


def test_a_zod_schema_shapes_and_completes_the_output(js, model):
    model.script('{"knots": "nine"}', '{"knots": 9}')
    turn = js.run("""
        const { z } = await load("zod");
        return ask([], { responseSchema: z.object({ knots: z.number(), from: z.string().default("W") }) });
    """)
    assert turn["output"] == {"knots": 9, "from": "W"}


def test_a_tool_runs_after_its_approval_and_can_report_progress(js, model):
    model.script(call("castOff"), "Gone.")
    turn = js.run("""
        const castOff = tool("castOff", async (_, { onProgress }) => {
          onProgress("Untying");
          await until(() => globalThis.go);
        });
        return ask([{ ...castOff, needsApproval: true }]);
    """)
    assert (turn["status"], ToolCall.objects.get().attempts) == ("approval_required", 0)
    js.run(
        """const approval = { approvalId: turn.pendingApproval.approvalId, approved: true };
        globalThis.resumed = conversations.resumeMessage({ ...turn, approval });""",
        turn=turn,
    )
    wait_until(Event.objects.filter(frame__type="action:progress", frame__message="Untying").exists)
    assert js.run("return resumed", go=True)["content"] == "Gone."
