"""The scripted model's side of chat completions, Responses and Anthropic's Messages."""

import json
from functools import cache
from uuid import uuid4


def _text(content):
    if isinstance(content, list):
        return "".join(block.get("text") or _text(block.get("content")) for block in content)
    return content or ""


class ChatCompletions:
    path = "/v1/chat/completions"
    history = "messages"
    _envelope = {"id": "chatcmpl-1", "created": 1_700_000_000, "model": "scripted"}
    _usage = {"prompt_tokens": 900, "completion_tokens": 200, "total_tokens": 1100}

    @staticmethod
    def latest(messages):
        """The visitor's last message, and the result that has followed it, if any."""
        asked = next(message for message in reversed(messages) if message["role"] == "user")
        last = messages[-1]
        return _text(asked["content"]), _text(last["content"]) if last["role"] == "tool" else None

    @classmethod
    def call(cls, plan):
        calls = [{"index": 0, **cls._call(plan)}]
        return [cls._delta({"role": "assistant", "tool_calls": calls}), cls._ending("tool_calls")]

    @classmethod
    def answer(cls, chunks):
        first, *rest = map(cls._word, chunks)
        return [cls._delta({"role": "assistant", "content": ""}) + first, *rest, cls._ending("stop")]

    @classmethod
    def whole(cls, plan, chunks):
        said = {"content": "".join(chunks)} if chunks else {"content": None, "tool_calls": [cls._call(plan)]}
        finish = "stop" if chunks else "tool_calls"
        choice = {"index": 0, "message": {"role": "assistant", **said}, "finish_reason": finish}
        return {**cls._envelope, "object": "chat.completion", "choices": [choice], "usage": cls._usage}

    @staticmethod
    def _call(plan):
        function = {"name": plan.tool, "arguments": json.dumps(plan.arguments)}
        return {"id": f"call_{uuid4().hex[:24]}", "type": "function", "function": function}

    @classmethod
    @cache
    def _word(cls, word):
        return cls._delta({"content": word})

    @classmethod
    def _ending(cls, finish):
        return cls._delta({}, finish) + cls._event(choices=[], usage=cls._usage) + b"data: [DONE]\n\n"

    @classmethod
    def _delta(cls, delta, finish=None):
        return cls._event(choices=[{"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish}])

    @classmethod
    def _event(cls, **fields):
        return (
            f"data: {json.dumps({**cls._envelope, 'object': 'chat.completion.chunk', **fields})}\n\n".encode()
        )


def _named_event(kind, **fields):
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode()


class Responses:
    path = "/v1/responses"
    history = "input"
    _reasoning = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "A" * 1200}
    _message = {"type": "message", "id": "msg_1", "role": "assistant", "content": []}

    @staticmethod
    def latest(items):
        asked = next(item for item in reversed(items) if item.get("role") == "user")
        return _text(asked["content"]), items[-1].get("output")

    @classmethod
    def call(cls, plan):
        ids = {"id": "fc_1", "call_id": f"call_{uuid4().hex[:24]}"}
        item = {"type": "function_call", **ids, "name": plan.tool, "arguments": json.dumps(plan.arguments)}
        return [cls._opening(item | {"arguments": ""}), cls._ending(item)]

    @classmethod
    def answer(cls, chunks):
        first, *rest = map(cls._word, chunks)
        whole = cls._message | {
            "content": [{"type": "output_text", "text": "".join(chunks), "annotations": []}]
        }
        return [cls._opening(cls._message) + first, *rest, cls._ending(whole)]

    @staticmethod
    @cache
    def _word(word):
        place = {"item_id": "msg_1", "output_index": 1, "content_index": 0}
        return _named_event("response.output_text.delta", delta=word, logprobs=[], **place)

    @classmethod
    def _opening(cls, item):
        return (
            _named_event("response.created", response={"id": "resp_1", "status": "in_progress", "output": []})
            + _named_event("response.output_item.added", output_index=0, item=cls._reasoning)
            + _named_event("response.output_item.done", output_index=0, item=cls._reasoning)
            + _named_event("response.output_item.added", output_index=1, item=item)
        )

    @classmethod
    def _ending(cls, item):
        usage = {"input_tokens": 900, "output_tokens": 200, "total_tokens": 1100}
        response = {"id": "resp_1", "status": "completed", "output": [cls._reasoning, item], "usage": usage}
        done = _named_event("response.output_item.done", output_index=1, item=item)
        return done + _named_event("response.completed", response=response)


class Anthropic:
    path = "/v1/messages"
    history = "messages"

    @staticmethod
    def latest(messages):
        last = messages[-1]["content"]
        if isinstance(last, list) and last[0]["type"] == "tool_result":
            return _text(messages[-3]["content"]), _text(last)
        return _text(last), None

    @classmethod
    def call(cls, plan):
        block = {"type": "tool_use", "id": f"toolu_{uuid4().hex[:24]}", "name": plan.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(plan.arguments)}
        arguments = _named_event("content_block_delta", index=0, delta=delta)
        return [cls._opening(block) + arguments, cls._ending("tool_use")]

    @classmethod
    def answer(cls, chunks):
        first, *rest = map(cls._word, chunks)
        return [cls._opening({"type": "text", "text": ""}) + first, *rest, cls._ending("end_turn")]

    @classmethod
    @cache
    def _word(cls, word):
        return _named_event("content_block_delta", index=0, delta={"type": "text_delta", "text": word})

    @classmethod
    def _opening(cls, block):
        usage = {"input_tokens": 900, "output_tokens": 1}
        message = {"id": "msg_1", "type": "message", "role": "assistant", "content": [], "usage": usage}
        started = _named_event("message_start", message=message)
        return started + _named_event("content_block_start", index=0, content_block=block)

    @classmethod
    def _ending(cls, reason):
        return (
            _named_event("content_block_stop", index=0)
            + _named_event("message_delta", delta={"stop_reason": reason}, usage={"output_tokens": 200})
            + _named_event("message_stop")
        )
