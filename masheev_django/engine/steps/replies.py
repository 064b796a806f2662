"""Stores what the model said, and the calls that it asked for."""

import re
from typing import Any

from ...conf import exceeds, limits
from ...models import CallKind, CallState, Message, MessageState, Status, ToolCall
from ...providers import HANDOFF_TOOL, RequestedCall
from ...text import parse_json, storable_json
from ...tools import Result, failure, schema_problems
from ..completion.complete import Completion
from ..prompt.contributors import Contributions
from ..state import outcomes
from ..state.base import Transition
from ..state.calls import finish_call
from ..state.turns import end_turn, fail_turn, restart_draft, store_reply
from .citations import source_parts

_MOST_CORRECTIONS = 2
_MOST_CALLS_PER_REPLY = 128
_CODE_FENCE = re.compile(r"\A```(?:json)?(.*)```\Z", re.DOTALL)


def store_answer(t: Transition, prompt: Contributions, answer: Completion) -> None:
    """Stores the model's answer with its calls, or ends the turn with it."""
    reply = answer.reply
    text = answer.text if answer.text.strip() else ""
    requested = () if reply.finish == "filtered" else reply.calls[:_MOST_CALLS_PER_REPLY]
    schema = t.turn.options.get("response_schema")
    if requested:
        if prompt.passages and t.turn.found is None:  # so that the turn's later requests hold the same
            t.turn.found = prompt.passages.found
        _store_calls(t, prompt, _store(t, prompt, text, answer), answer, list(requested))
    elif not text and reply.finish == "stop" and t.turn.call_count and schema is None:
        end_turn(t, Status.DONE)  # models often have nothing to add to a tool's result
    elif not text:
        fail_turn(t, "filtered" if reply.finish == "filtered" else "empty_answer")
    elif schema is None:
        _store(t, prompt, text, answer)
        end_turn(t, Status.DONE)
    elif reply.finish == "filtered":  # asking for a correction would be a retry
        fail_turn(t, "filtered")
    else:
        _store_typed(t, prompt, schema, answer)


def _store(t: Transition, prompt: Contributions, text: str, answer: Completion) -> Message:
    if prompt.passages:
        t.conversation.passages_end = t.conversation.length + 1
    # In a typed answer, [1] is a list.
    passages = prompt.passages.all() if prompt.passages and "response_schema" not in t.turn.options else []
    return store_reply(
        t,
        text,
        state=MessageState.COMPLETE if answer.reply.finish == "stop" else MessageState.INCOMPLETE,
        model=answer.alias,
        extra_parts=source_parts(text, passages, answer.reply.sources) or None,
        provider_data=storable_json(answer.reply.provider_data),
        input_tokens=answer.usage.input_tokens,
        cached_tokens=answer.usage.cached_tokens,
        cache_write_tokens=answer.usage.cache_write_tokens,
        output_tokens=answer.usage.output_tokens,
        duration_ms=answer.duration_ms,
    )


def _store_typed(t: Transition, prompt: Contributions, schema: dict[str, Any], answer: Completion) -> None:
    try:
        output = parse_json(_CODE_FENCE.sub(r"\1", answer.text.strip()), limits().json_depth)
        problems = schema_problems(schema, output)
    except ValueError as error:
        problems = f"it is not JSON: {error}"
    if problems is None:
        _store(t, prompt, answer.text, answer)
        t.turn.output = output
        end_turn(t, Status.DONE)
    elif t.turn.correction_count >= _MOST_CORRECTIONS:
        t.conversation.draft = answer.text
        fail_turn(t, "invalid_output")
    else:
        t.turn.correction_count += 1
        restart_draft(t)
        t.store_notice(
            "Your answer does not match the JSON Schema. Answer again.",
            f"You answered: {answer.text}\nThe problem: {problems}",
            turn_id=t.conversation.turn_id,
        )


def _store_calls(
    t: Transition, prompt: Contributions, message: Message, answer: Completion, asked: list[RequestedCall]
) -> None:
    conversation = t.conversation
    assert message.position is not None and message.turn_id
    own_limit = prompt.session.inbox.tool_calls_per_turn
    limit = limits().tool_calls_per_turn if own_limit is None else own_limit
    # Calls within the limit still run. The turn ends at the first reply that has none.
    exhausted = exceeds(t.turn.call_count + 1, limit)
    for index, request in enumerate(asked):
        t.turn.call_count += 1
        resolved = prompt.tools.get(request.name)
        call = ToolCall(
            conversation_id=conversation.pk,
            inbox_id=conversation.inbox_id,
            message_id=message.pk,
            position=message.position,
            index=index,
            turn_id=message.turn_id,
            # Providers refuse a history with any other name in it, even one that their model made up.
            name=re.sub(r"[^A-Za-z0-9_-]", "_", request.name)[:64] or "unnamed",
            kind=resolved.kind if resolved else CallKind.SERVER,
            page_tool=(resolved and resolved.tool.is_page_tool) or None,
            read_only=resolved is not None and resolved.tool.read_only,
            provider_data=storable_json(request.provider_data),
            session_id=t.turn.session_id,
            created_at=t.now,
        )
        t.add_call(call)
        bad_arguments = _read_arguments(call, request.arguments)
        if exceeds(t.turn.call_count, limit):
            finish_call(t, call, CallState.CANCELLED, outcomes.not_run(outcomes.OVER_LIMIT))
        elif answer.reply.finish == "length" and index == len(asked) - 1:
            finish_call(t, call, CallState.FAILED, outcomes.not_run(outcomes.CUT_OFF))
        elif resolved is None:
            finish_call(t, call, CallState.FAILED, outcomes.not_run(outcomes.NOT_AVAILABLE))
        elif bad_arguments:
            finish_call(t, call, CallState.FAILED, bad_arguments)
        elif "replaces_from" in t.turn.options and not call.read_only and call.name != HANDOFF_TOOL:
            call.must_ask = True  # unless it is a plain repeat, it may be the same act in other words
    if exhausted:
        fail_turn(t, "tool_limit")


def _read_arguments(call: ToolCall, source: str) -> Result | None:
    """Leaves `{}` in place of anything that is not a JSON object, and says what was wrong."""
    try:
        arguments = parse_json(source.strip() or "{}", limits().json_depth)
    except ValueError as error:
        return failure(f"The tool was not run: its arguments are not valid JSON ({error}). Call it again.")
    if not isinstance(arguments, dict):
        return failure("The tool was not run: its arguments must be a JSON object. Call it again.")
    call.arguments = arguments
    return None
