"""`init`, `clientTool` and `on` from the built bundle, with Zod 4: the style that Masheev documents."""

import json

import pytest

from masheev_django.models import ToolCall
from tests.support import call, calls, wait_until
from tests.support.citing import SOURCE, TEXT, cited_answer

from .node import BUILT_CLIENT

SET_UP = """
Object.assign(globalThis, await load(bundle));
globalThis.z = (await load("zod")).z;
globalThis.frames = [];
globalThis.errors = [];
on("frame", ({ frame }) => frames.push(frame));
on("error", (error) => errors.push(error.message));
globalThis.seen = (type) => frames.filter((frame) => frame.type === type);
globalThis.start = (tools, more) => (globalThis.sdk = init({ inboxId: "default", url, tools, ...more }));
globalThis.reach = async (status, action) => {
  const turns = () => seen("turn").filter((turn) => turn.status === status);
  const before = turns().length;
  await action();
  await until(() => turns().length > before);
  return turns().at(-1);
};
globalThis.say = (text, status = "done") => reach(status, () => sdk.sendMessage(text));
globalThis.simple = (name, execute = () => ({ success: true }), more = {}) =>
  clientTool({ name, description: "A tool.", parameters: z.object({}), execute, ...more });
"""


@pytest.fixture
def js(node, server):
    node.run(SET_UP, bundle=BUILT_CLIENT, url=f"{server.url}/masheev/")
    return node


def offered(model, name):
    return next(each["function"] for each in model.requests[0]["tools"] if each["function"]["name"] == name)


@pytest.mark.parametrize(
    "parameters",
    [
        """z.object({ route: z.string().describe("Where to"),
                      seats: z.number().optional().describe("How many") })""",
        """{ type: "object", required: ["route"], properties: {
            route: { type: "string", description: "Where to" },
            seats: { type: "number", description: "How many" } } }""",
    ],
    ids=["Zod", "JSON Schema"],
)
def test_the_model_is_offered_a_tool_and_answers_from_its_result(js, model, parameters):
    model.script(call("find_ferries", route="Ouessant"), "There is one at nine.")
    turn = js.run(f"""
        const execute = async (args) => ({{ success: true, data: {{ args, times: ["09:00"] }} }});
        start([{{ name: "find_ferries", description: "Find sailings.", parameters: {parameters}, execute }}]);
        return say("Any boats?");
    """)
    assert turn["content"] == "There is one at nine."
    assert json.loads(*model.results) == {"args": {"route": "Ouessant"}, "times": ["09:00"]}
    assert offered(model, "find_ferries") == {
        "name": "find_ferries",
        "description": "Find sailings.",
        "parameters": {
            "type": "object",
            "properties": {
                "route": {"type": "string", "description": "Where to"},
                "seats": {"type": "number", "description": "How many"},
            },
            "required": ["route"],
        },
    }


def test_zod_defaults_apply_and_bad_arguments_never_reach_execute(js, model):
    model.script(call("book", seats="two"), call("book", seats=13), call("book", seats=2))
    booked = js.run("""
        const booked = [];
        const seats = z.number().refine((n) => n !== 13, "Unlucky");
        const parameters = z.object({ seats, deck: z.enum(["upper", "lower"]).default("upper") });
        start([simple("book", (args) => void booked.push(args), { parameters })]);
        await say("Book");
        return booked;
    """)
    assert booked == [{"seats": 2, "deck": "upper"}]
    assert "Invalid arguments" in model.results[0] and "Unlucky" in model.results[1]


def test_progress_is_reported_while_the_tool_runs(js, model):
    model.script(call("search"))
    notes = js.run("""
        start([simple("search", async (_, { onProgress }) => {
          onProgress("Looking");
          await until(() => seen("action:progress").length);
        })]);
        await say("Search");
        return seen("action:progress").map((frame) => frame.message);
    """)
    assert notes == ["Looking"]


def test_instructions_given_to_init_reach_the_model(js, model):
    js.run("start([], { instructions: 'Use find_ferries for timetables.' }); await say('Hi')")
    system, *rest = model.requests[0]["messages"]
    assert "Use find_ferries for timetables." in rest[0]["content"]
    assert "find_ferries" not in system["content"]


def test_update_tools_adds_and_removes_in_mid_conversation(js, model):
    model.script("Hello.", call("my_tickets"), "You have one.")
    js.run("start([simple('timetable'), simple('sign_up')]); await say('Hi')")
    assert {"timetable", "sign_up"} <= model.offered and "my_tickets" not in model.offered

    js.run("sdk.updateTools([simple('timetable'), simple('my_tickets', () => 1)]); await say('Mine?')")
    assert {"timetable", "my_tickets"} <= model.offered and "sign_up" not in model.offered
    assert model.results == ["1"] and model.requests[-1]["messages"][1]["content"] == "Hi"


def test_each_kind_of_display_and_what_the_history_keeps(js, model):
    components = {
        "card": {
            "title": "2 sailings",
            "subtitle": "Today",
            "fields": [{"label": "First", "value": "09:00"}],
        },
        "quickReplies": [{"label": "Later", "value": "Show later sailings"}],
    }
    kinds = ("text", "card", "silent")
    model.script(calls(*[call("show", display=kind) for kind in kinds]))
    live, kept = js.run(
        """
        const parameters = z.object({ display: z.string() });
        const show = ({ display }) =>
          ({ success: true, data: { display }, display, ...(display !== "text" && { components }) });
        start([simple("show", show, { parameters })]);
        const { conversationId, tools } = await say("Show");
        return [tools, (await sdk.request(`conversations/${conversationId}/`)).tools];
        """,
        components=components,
    )
    assert live == kept
    assert [(tool["display"], tool.get("components")) for tool in kept] == [
        ("text", None),
        ("card", components),
        ("silent", None),
    ]
    assert [json.loads(result) for result in model.results] == [{"display": kind} for kind in kinds]


def test_a_failure_or_a_thrown_error_is_told_to_the_model(js, model):
    model.script(calls(call("full"), call("sunk")))
    turn = js.run("""
        start([simple("full", () => ({ success: false, error: "No seats." })),
               simple("sunk", async () => { throw new Error("No boat."); })]);
        return say("Book");
    """)
    assert model.results == ["Error: No seats.", "Error: No boat."]
    assert [tool["state"] for tool in turn["tools"]] == ["failed", "failed"]


@pytest.mark.parametrize(("approved", "runs", "state"), [(True, 1, "succeeded"), (False, 0, "declined")])
def test_needs_approval_holds_execute_until_the_visitor_agrees(js, model, approved, runs, state):
    model.script(call("cancel_ticket", code="T-1"))
    request, runs_before = js.run("""
        globalThis.runs = 0;
        const options = { needsApproval: true, parameters: z.object({ code: z.string() }) };
        start([simple("cancel_ticket", () => ++runs, options)]);
        globalThis.request = (await say("Cancel it", "approval_required")).pendingApproval;
        return [request, runs];
    """)
    assert (request["args"], runs_before) == ({"code": "T-1"}, 0)
    turn = js.run(
        "return reach('done', () => sdk.postMessage({ type: 'approval:decide', ...request, approved }))",
        approved=approved,
    )
    assert (js.run("return runs"), turn["tools"][0]["state"]) == (runs, state)


def test_two_calls_that_change_a_cart_keep_both_items(js, model):
    model.script(calls(call("add"), call("add")), "Added.")
    count = js.run("""
        let count = 0;
        const add = async () => {
          const before = count;
          await new Promise((resolve) => setTimeout(resolve, 50));
          count = before + 1;
        };
        start([simple("add", add)]);
        await say("Add two");
        return count;
    """)
    assert count == 2


def test_read_only_calls_run_side_by_side(js, model):
    model.script(calls(call("look"), call("look")), "Seen.")
    turn = js.run("""
        let started = 0;
        const look = async () => { started++; await until(() => started === 2); };
        start([simple("look", look, { readOnly: true })]);
        return say("Look twice");
    """)
    assert [each["state"] for each in turn["tools"]] == ["succeeded"] * 2


def test_a_tool_has_sixty_seconds_unless_it_sets_a_timeout(js, model):
    model.script(calls(call("quick"), call("stuck")), "That took too long.")
    turn = js.run("""
        const stuck = async (_, { signal }) => { await until(() => signal.aborted); return "late"; };
        start([simple("quick"), simple("stuck", stuck, { timeout: 300 })]);
        return say("Go");
    """)
    assert [(each.timeout, each.state) for each in ToolCall.objects.all()] == [
        (60, "succeeded"),
        (0.3, "unknown"),
    ]
    assert turn["content"] == "That took too long." and "outcome is unknown" in model.results[1]
    wait_until(lambda: ToolCall.objects.get(name="stuck").late_result)


def test_a_tool_with_no_execute_is_answered_by_hand(js, model):
    model.script(call("lookup", code="T-1"), "Found it.")
    turn = js.run("""
        on("action:invoke", async ({ invocationId, toolName, args }) => {
          const result = { success: true, data: { toolName, args } };
          sdk.postMessage({ type: "action:result", invocationId, result });
        });
        start([{ name: "lookup", description: "Find it.", parameters: z.object({ code: z.string() }) }]);
        return say("Find it");
    """)
    assert json.loads(*model.results) == {"toolName": "lookup", "args": {"code": "T-1"}}
    assert turn["content"] == "Found it."


LIMITS = {
    "tools": (10, "Array.from({ length: n }, (_, i) => simple(`tool_${i}`))"),
    "description": (500, "[simple('tool_0', undefined, { description: '😀'.repeat(n) })]"),
    "parameters": (
        20,
        """[simple("tool_0", undefined, {
             parameters: z.object(Object.fromEntries([...Array(n).keys()].map((i) => [`p${i}`, z.string()]))),
           })]""",
    ),
}


@pytest.mark.parametrize(("most", "tools"), LIMITS.values(), ids=LIMITS)
def test_a_limit_is_reported_before_any_message_and_the_limit_itself_is_allowed(js, model, most, tools):
    [error] = js.run(
        f"start({tools}); await until(() => errors.length); sdk.destroy(); return errors", n=most + 1
    )
    assert f"({most})" in error
    js.run(f"start({tools}); await say('Hi')", n=most)
    assert "tool_0" in model.offered


@pytest.mark.parametrize(
    "tools",
    [
        [{"name": f"tool_{index}"} for index in range(11)],
        [{"name": "tool", "description": "x" * 501}],
        [{"name": "tool", "parameters": {"properties": {f"p{index}": {} for index in range(21)}}}],
        [{"name": "2fast"}],
    ],
    ids=["tools", "description", "parameters", "name"],
)
def test_the_server_holds_a_client_that_checks_nothing_to_the_same_limits(server, tools):
    assert server.visitor().request("PUT", "sessions/current/tools/", {"tools": tools}).status_code == 400


def test_a_bad_name_is_thrown_where_the_tool_is_declared(js):
    for name in ("2fast", "_hidden", "add-to-cart", "two words", "", "x" * 65):
        assert js.thrown("simple(name)", name=name).code == "invalid_tool"
    assert js.run("return simple('addToCart_2').name") == "addToCart_2"


def test_the_message_and_turn_events_have_an_answers_sources(js, model):
    model.script(cited_answer())
    message, turn = js.run("""
        let last;
        on("message", (message) => (last = message));
        start([]);
        const turn = await say("How long?");
        return [last, turn];
    """)
    assert (message["content"], message["sources"], turn["sources"]) == (TEXT, [SOURCE], [SOURCE])
