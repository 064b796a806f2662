"""`MasheevClient` from the built bundle, under Node: the program style that Cognipeer documents."""

import json

import pytest
from django.utils import timezone

from masheev_django import decide_approval
from masheev_django.models import Conversation, Event, Message, Session, ToolCall
from tests.site.models import Entry
from tests.support import Gate, call, calls, fail, say, wait_until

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


def offered(model, name):
    return next(each["function"] for each in model.requests[0]["tools"] if each["function"]["name"] == name)


def states(turn):
    return [tool["state"] for tool in turn["tools"]]


def test_a_tool_runs_by_itself_and_its_result_continues_the_answer(js, model):
    model.script(call("highWater", harbour="Brest"), "It is at noon.")
    turn = js.run("""
        const harbour = { type: "string", description: "Its name" };
        const highWater = tool("highWater", async ({ harbour }) => `Noon at ${harbour}`, { harbour },
                               { required: ["harbour"] });
        return ask([highWater]);
    """)
    assert (turn["status"], turn["content"], model.results) == ("done", "It is at noon.", ["Noon at Brest"])
    assert offered(model, "highWater") == {
        "name": "highWater",
        "description": "Use highWater.",
        "parameters": {
            "type": "object",
            "properties": {"harbour": {"type": "string", "description": "Its name"}},
            "required": ["harbour"],
        },
    }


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


def test_arguments_outside_an_enum_or_missing_go_back_to_the_model(js, model):
    model.script(call("signal", flag="purple"), call("signal"), call("signal", flag="red"))
    seen = js.run("""
        const seen = [], flag = { type: "string", enum: ["red", "green"] };
        await ask([tool("signal", ({ flag }) => seen.push(flag), { flag }, { required: ["flag"] })]);
        return seen;
    """)
    assert seen == ["red"]
    assert ["Invalid arguments" in result for result in model.results] == [True, True, False]


def test_a_result_may_be_text_or_any_json(js, model):
    model.script(calls(*[call("give", index=index) for index in range(10)]))
    turn = js.run("""
        const loop = {};
        loop.loop = loop;
        const values = ["text", JSON.stringify({ success: false, error: "Shut" }), { a: [1] }, [1, 2],
                        0, false, null, undefined, loop, "x".repeat(2e6)];
        return ask([tool("give", ({ index }) => values[index], { index: { type: "number" } })]);
    """)
    nothing = "The tool ran and returned nothing."
    assert model.results[:6] == [
        "text",
        '{"success":false,"error":"Shut"}',
        '{"a":[1]}',
        "[1,2]",
        "0",
        "false",
    ]
    assert model.results[6:8] == [nothing, nothing]
    assert "not JSON" in model.results[8] and "shortened" in model.results[9]
    assert states(turn) == ["succeeded"] * 10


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


def test_tools_chain_each_on_the_result_before(js, model):
    model.script(
        call("findBoat"),
        lambda body: call("findBerth", boat=body["messages"][-1]["content"]),
        call("echo", text="between"),
        call("findBoat"),
        "Berth 7.",
    )
    turn = js.run("""
        return ask([tool("findBoat", () => "b-12"), tool("findBerth", ({ boat }) => `${boat} lies at 7`)]);
    """)
    assert model.results == ["b-12", "b-12 lies at 7", '{"echo":"between"}', "b-12"]
    assert turn["content"] == "Berth 7." and "pendingAction" not in turn


def test_a_later_message_brings_its_own_tools(js, model):
    model.script("Hello.", call("ping"), "Pinged.")
    turn = js.run("""
        const { conversationId } = await ask([tool("early", () => 1)]);
        globalThis.id = conversationId;
        const clientTools = [tool("ping", () => 2)];
        return conversations.sendMessage({ conversationId, content: "Ping", clientTools });
    """)
    assert (turn["content"], model.results) == ("Pinged.", ["2"])
    assert "early" not in model.offered
    transcript = js.run("return conversations.get(id)")
    assert [each["content"] for each in transcript["messages"]] == ["Go", "Hello.", "Ping", "Pinged."]


def test_max_tool_executions_is_exact_and_stops_the_turn(js, model):
    model.script(call("ping"), call("ping"), "Two.", call("ping"), call("ping"), call("ping"))
    model.default = say("Too late.", gate=Gate())
    limited = "return ask([tool('ping', () => ++runs)], {}, connect({ maxToolExecutions: 2 }))"
    assert js.run(limited, runs=0)["content"] == "Two."
    assert js.thrown(limited, runs=0).code == "max_tool_executions"
    assert js.run("return runs") == 2
    assert Conversation.objects.latest("created_at").status == "stopped"
    assert ToolCall.objects.latest("created_at").state == "failed"


def test_ten_tools_run_by_default(js, model):
    model.script(*[call("ping")] * 10, "Ten.")
    assert js.run("return ask([tool('ping', () => 1)])")["content"] == "Ten."


def test_manual_execution_resumes_with_each_result(js, model):
    model.script(call("clock", zone="UTC"), call("clock", zone="Mars"), "Noon, and unknown.")
    first = js.run("""
        globalThis.manual = connect({ autoExecuteTools: false });
        return ask([tool("clock", () => { throw new Error("ran"); })], {}, manual);
    """)
    assert first["status"] == "client_tool_call"
    assert (first["pendingAction"]["toolName"], first["pendingAction"]["args"]) == ("clock", {"zone": "UTC"})

    resume = """
        const { conversationId, messageId } = first, { executionId } = turn.pendingAction;
        return manual.resumeMessage({ conversationId, messageId, toolResult: { executionId, ...result } });
    """
    stranger = resume.replace("manual.", "conversations.")
    assert js.thrown(stranger, first=first, turn=first, result={"success": True}).code == "not_your_call"
    turn = js.run(resume, result={"success": True, "output": {"hour": 12}})
    turn = js.run(resume, turn=turn, result={"success": False, "error": "No such zone."})
    assert (turn["content"], model.results) == ("Noon, and unknown.", ['{"hour":12}', "Error: No such zone."])


@pytest.mark.parametrize(
    ("schema", "output"),
    [
        ('{ type: "object", properties: { knots: { type: "number" } }, required: ["knots"] }', {"knots": 9}),
        ('z.object({ knots: z.number(), from: z.string().default("W") })', {"knots": 9, "from": "W"}),
    ],
)
def test_response_schema_gives_an_output_after_tools_have_run(js, model, schema, output):
    model.script(call("gauge"), '{"knots": "nine"}', '{"knots": 9}')
    js.run("globalThis.z = (await load('zod')).z")
    source = f"return ask([tool('gauge', () => 9)], {{ responseSchema: {schema} }})"
    assert js.run(source)["output"] == output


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


def test_a_turn_is_picked_up_after_staff_decide(js, model, admin_user):
    model.script(call("grant_credit", amount=5), call("ping"), "Granted.")
    turn = js.run("return ask([tool('ping', () => 1)])")
    assert not Entry.objects.exists()
    decide_approval(turn["pendingApproval"]["approvalId"], by=admin_user, approved=True)
    resumed = js.run("return conversations.resumeMessage({ conversationId: id })", id=turn["conversationId"])
    assert resumed["content"] == "Granted."


def test_lost_answers_and_long_turns_are_waited_out_and_nothing_happens_twice(js, model, proxy):
    proxy.lose, proxy.wait = ["conversations/", "resume/"], 0.05
    model.script(call("count"), say("At last.", gate=(gate := Gate())))
    js.run(
        "globalThis.asked = ask([tool('count', () => ++runs)], {}, connect({ url }))", url=proxy.url, runs=0
    )
    gate.wait()
    polls = len(proxy.paths)
    wait_until(lambda: len(proxy.paths) > polls + 2)
    gate.release()
    assert js.run("return [(await asked).content, runs]") == ["At last.", 1]
    assert (proxy.lose, Message.objects.filter(role="user").count()) == ([], 1)


def test_an_expired_session_is_reopened(js):
    js.run("await ask()")
    Session.objects.update(expires_at=timezone.now())
    assert js.run("return ask()")["status"] == "done"


def test_mistakes_are_thrown_with_a_code_and_a_failed_turn_is_returned(js, model):
    assert js.thrown("await ask([], { peerId: 'other' })").code == "bad_credentials"
    assert js.thrown("await ask([], {}, connect({ token: 'mshk_wrong' }))").status == 401
    assert "token" in js.thrown("connect({ token: undefined })").message
    assert js.thrown("await ask([tool('echo', () => 1)])").code == "invalid_tool"
    assert js.thrown("await ask([tool('same', () => 1), tool('same', () => 2)])").code == "invalid_tool"
    assert not Conversation.objects.exists()
    model.script(fail(400))
    assert js.run("return ask()")["status"] == "error"
