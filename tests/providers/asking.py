import json

from masheev_django.providers import Entry, ModelRequest, PastCall, ToolSpec

HELLO = Entry("user", "Hello")
SEARCH = ToolSpec(
    "search", "Search.", {"type": "object", "properties": {"q": {"type": "string"}}, "required": ["q"]}
)


async def ask(provider, *history, instructions="Be brief.", **fields):
    """The text and the reply of one model call."""
    pieces = []
    reply = await provider.stream(ModelRequest(instructions, history or [HELLO], **fields), pieces.append)
    return "".join(pieces), reply


def calls_of(reply):
    return [(call.name, call.arguments) for call in reply.calls]


def stored(text, reply):
    """The entry that the engine would read back from the database, with every call answered."""

    def through_json(value):
        return json.loads(json.dumps(value))

    calls = [
        PastCall(
            f"id{n}",
            call.name,
            json.loads(call.arguments or "{}"),
            "ok",
            False,
            through_json(call.provider_data),
        )
        for n, call in enumerate(reply.calls)
    ]
    return Entry("assistant", text, calls, through_json(reply.provider_data))
