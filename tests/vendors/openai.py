"""OpenAI and Azure, with a model that reasons, over Responses and chat completions."""

import json
import re
from typing import get_args
from uuid import uuid4

from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
from openai.types.shared import ChatModel

from tests.support.model_server import history_faults, stream_chunks

from .sdk_types import mismatches
from .stand_in import StandIn, rule


def functions(body):
    return [tool.get("function", tool) for tool in body.get("tools", ())]


def schema_parts(schema):
    yield schema
    children = [*schema.get("properties", {}).values(), *schema.get("anyOf", ()), schema.get("items")]
    for child in children:
        if isinstance(child, dict):
            yield from schema_parts(child)


class OpenAI(StandIn):
    model = "gpt-6.1-terra"
    prefix = "/v1"

    @property
    def url(self):
        return self.origin + self.prefix

    @property
    def settings(self):
        address = {"BASE_URL": self.url, "API_KEY": self.key}
        return {"PROVIDER": "openai", "MODEL": self.model, **address, "OPTIONS": {"api": "responses"}}

    def reset(self):
        super().reset()
        self.sealed = {}  # a reasoning item's id, to its encrypted content and the id of what followed it

    @rule("openai/resources/responses/responses.py, resources/chat/completions/completions.py", 404)
    def known_path(self, exchange):
        if exchange.path not in (f"{self.prefix}/responses", f"{self.prefix}/chat/completions"):
            yield f"Invalid URL (POST {exchange.path})"

    @rule("ggml-org/llama.cpp: tools/server/server-chat.cpp; other servers share this stand-in's format")
    def answers_have_a_type(self, exchange):
        if any(
            item.get("role") == "assistant" and "type" not in item for item in exchange.body.get("input", ())
        ):
            yield "Cannot determine type of 'item'"

    @rule("openai/_client.py", 401)
    def valid_key(self, exchange):
        if exchange.headers["Authorization"] != f"Bearer {self.key}":
            yield "Incorrect API key provided."

    @rule("openai/types/shared/chat_model.py", 404)
    def known_model(self, exchange):
        if exchange.body["model"] not in get_args(ChatModel):
            yield f"The model `{exchange.body['model']}` does not exist or you do not have access to it."

    @rule("openai/types/responses/response_create_params.py, types/chat/completion_create_params.py")
    def sdk_types(self, exchange):
        is_chat = exchange.path.endswith("/completions")
        yield from mismatches(
            exchange.body, CompletionCreateParamsStreaming if is_chat else ResponseCreateParamsStreaming
        )

    @rule("https://github.com/ITSpecialist111/ai_automation_suggester/issues/38")
    def newer_token_field(self, exchange):
        if "max_tokens" in exchange.body:
            yield (
                "Unsupported parameter: 'max_tokens' is not supported with this model. "
                "Use 'max_completion_tokens' instead."
            )

    @rule("pydantic_ai/providers/openai.py; https://github.com/GoogleChromeLabs/webmcp-tools/issues/417")
    def tools_need_responses(self, exchange):
        body = exchange.body
        if "messages" in body and body.get("tools") and body.get("reasoning_effort") != "none":
            yield (
                f"Function tools with reasoning_effort are not supported for {body['model']} in "
                "/v1/chat/completions. To use function tools, use /v1/responses or set "
                "reasoning_effort to 'none'."
            )

    @rule("pydantic_ai/_model_errors.py; https://github.com/meilisearch/meilisearch-mcp/issues/27")
    def valid_tools(self, exchange):
        for index, function in enumerate(functions(exchange.body)):
            if not re.fullmatch(r"[a-zA-Z0-9_-]+", function["name"]):
                yield f"Invalid 'tools[{index}].name': string does not match pattern."
            for part in schema_parts(function.get("parameters") or {}):
                if part.get("type") == "array" and "items" not in part:
                    yield f"Invalid schema for function '{function['name']}': array schema missing items."

    @rule("https://github.com/kevinwatt/mysql-mcp/issues/5")
    def strict_schemas_require_everything(self, exchange):
        body = exchange.body
        formats = [
            body.get("text", {}).get("format", {}),
            body.get("response_format", {}).get("json_schema", {}),
        ]
        for each in filter(lambda each: each.get("strict"), [*functions(body), *formats]):
            for part in schema_parts(each.get("parameters") or each["schema"]):
                if missing := set(part.get("properties", ())) - set(part.get("required", ())):
                    yield (
                        f"Invalid schema: 'required' must include every key in properties. Missing {missing}."
                    )

    @rule("pydantic_ai/providers/openai.py, rejects_unpaired_tool_calls")
    def calls_and_results_pair_up(self, exchange):
        yield from history_faults(exchange.body.get("messages", ()))
        items = exchange.body.get("input", ())
        called, answered = (
            [item["call_id"] for item in items if item.get("type") == kind]
            for kind in ("function_call", "function_call_output")
        )
        if sorted(called) != sorted(answered) or len(set(called)) < len(called):
            yield f"No tool output found for function call, or no call for an output: {called}, {answered}"

    @rule("https://github.com/vercel/ai/issues/7543", 404)
    def unstored_reasoning_comes_whole(self, exchange):
        for item in exchange.body.get("input", ()):
            if item.get("type") == "reasoning" and not item.get("encrypted_content"):
                yield (
                    f"Item with id '{item['id']}' not found. Items are not persisted when "
                    "`store` is set to false."
                )

    @rule("openai/types/responses/response_reasoning_item_param.py")
    def reasoning_is_the_finished_one(self, exchange):
        for item in exchange.body.get("input", ()):
            sealed, _ = self.sealed.get(item.get("id"), (None, None))
            if item.get("type") == "reasoning" and item["encrypted_content"] != sealed:
                yield f"The encrypted content for item {item['id']} could not be verified."

    @rule("https://github.com/OpenHands/software-agent-sdk/pull/2178")
    def reasoning_keeps_its_following_item(self, exchange):
        items = exchange.body.get("input", [])
        for item, following in zip(items, [*items[1:], {}], strict=False):
            if item.get("type") == "reasoning" and following.get("id") != self.sealed[item["id"]][1]:
                yield (
                    f"Item '{item['id']}' of type 'reasoning' was provided without its "
                    "required following item."
                )

    def stream(self, exchange, reply):
        if "messages" in exchange.body:
            stream_chunks(exchange, reply)
        else:
            _ResponseStream(self, exchange).write(reply)


class OpenAIWithoutReasoning(OpenAI):
    model = "gpt-4.1"
    newer_token_field = tools_need_responses = None

    @rule("https://github.com/OpenHands/software-agent-sdk/pull/1208")
    def no_encrypted_content(self, exchange):
        if "reasoning.encrypted_content" in exchange.body.get("include", ()):
            yield "Encrypted content is not supported with this model."

    @rule("openai/types/responses/response_create_params.py, prompt_cache_options")
    def no_cache_breakpoints(self, exchange):
        if "prompt_cache_breakpoint" in json.dumps(exchange.body):
            yield "prompt_cache_breakpoint is not supported on this model"


class Azure(OpenAI):
    prefix = "/openai/v1"
    known_model = None
    offensive = "something offensive"

    @rule("pydantic_ai/models/openai/_errors.py, check_azure_content_filter")
    def content_filter(self, exchange):
        if self.offensive in json.dumps(exchange.body):
            inner = {"code": "ResponsibleAIPolicyViolation"}
            yield {"error": {"message": "Filtered.", "code": "content_filter", "innererror": inner}}


class _ResponseStream:
    def __init__(self, server, exchange):
        self.server, self.exchange = server, exchange
        self.output = []
        self.sent = 0
        self.id = f"resp_{uuid4().hex}"

    def write(self, reply):
        self.event("created", response=self.response("in_progress"))
        items = [{"type": "message", "id": f"msg_{uuid4().hex}"}] if reply.text or not reply.calls else []
        for name, arguments in reply.written_calls:
            ids = {"id": f"fc_{uuid4().hex}", "call_id": f"call_{uuid4().hex}"}
            items.append({"type": "function_call", **ids, "name": name, "arguments": arguments})
        if not isinstance(self.server, OpenAIWithoutReasoning):
            self.reason(before=items[0]["id"])
        for item in items:
            self.say(item, reply) if item["type"] == "message" else self.call(item)
        read, written = reply.usage
        usage = {
            "input_tokens": read,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": written,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": read + written,
        }
        reason = {"length": "max_output_tokens", "content_filter": "content_filter"}.get(reply.finish)
        status = "incomplete" if reason else "completed"
        self.event(
            status,
            response=self.response(status, usage=usage, incomplete_details=reason and {"reason": reason}),
        )

    def reason(self, before):
        item, sealed = {"type": "reasoning", "id": f"rs_{uuid4().hex}", "summary": []}, uuid4().hex
        self.server.sealed[item["id"]] = sealed, before
        self.item("added", item | {"encrypted_content": sealed[:8]})
        self.item("done", item | {"encrypted_content": sealed})

    def say(self, item, reply):
        item |= {"role": "assistant", "phase": "commentary" if reply.calls else "final_answer"}
        self.item("added", item | {"status": "in_progress", "content": []})
        part = {"type": "output_text", "text": "", "annotations": []}
        place = {"item_id": item["id"], "output_index": len(self.output), "content_index": 0}
        self.event("content_part.added", part=part, **place)
        for chunk in self.exchange.paced(reply):
            part["text"] += chunk
            self.event("output_text.delta", delta=chunk, logprobs=[], **place)
        self.item("done", item | {"status": "completed", "content": [part]})

    def call(self, item):
        self.item("added", item | {"status": "in_progress", "arguments": ""})
        place = {"item_id": item["id"], "output_index": len(self.output)}
        self.event("function_call_arguments.delta", delta=item["arguments"], **place)
        self.item("done", item | {"status": "completed"})

    def item(self, stage, item):
        self.event(f"output_item.{stage}", output_index=len(self.output), item=item)
        if stage == "done":
            self.output.append(item)

    def response(self, status, **fields):
        fixed = {
            "object": "response",
            "created_at": 1,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
        }
        return fixed | {
            "id": self.id,
            "model": self.server.model,
            "status": status,
            "output": self.output,
            **fields,
        }

    def event(self, kind, **fields):
        self.exchange.event(
            {"type": f"response.{kind}", "sequence_number": self.sent, **fields}, f"response.{kind}"
        )
        self.sent += 1
