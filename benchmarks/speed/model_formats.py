"""The scripted model's side of the chat-completions and Anthropic protocols."""

import json
from functools import cache
from uuid import uuid4


def _text(content):
    if isinstance(content, list):
        return "".join(block.get("text") or _text(block.get("content")) for block in content)
    return content or ""


class ChatCompletions:
    path = "/v1/chat/completions"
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


class Anthropic:
    path = "/v1/messages"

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
        arguments = cls._event("content_block_delta", index=0, delta=delta)
        return [cls._opening(block) + arguments, cls._ending("tool_use")]

    @classmethod
    def answer(cls, chunks):
        first, *rest = map(cls._word, chunks)
        return [cls._opening({"type": "text", "text": ""}) + first, *rest, cls._ending("end_turn")]

    @classmethod
    @cache
    def _word(cls, word):
        return cls._event("content_block_delta", index=0, delta={"type": "text_delta", "text": word})

    @classmethod
    def _opening(cls, block):
        usage = {"input_tokens": 900, "output_tokens": 1}
        message = {"id": "msg_1", "type": "message", "role": "assistant", "content": [], "usage": usage}
        started = cls._event("message_start", message=message)
        return started + cls._event("content_block_start", index=0, content_block=block)

    @classmethod
    def _ending(cls, reason):
        return (
            cls._event("content_block_stop", index=0)
            + cls._event("message_delta", delta={"stop_reason": reason}, usage={"output_tokens": 200})
            + cls._event("message_stop")
        )

    @staticmethod
    def _event(kind, **fields):
        return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode()
