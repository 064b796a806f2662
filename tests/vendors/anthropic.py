"""Stand-ins for Anthropic's Messages API."""

import json
import re
from hashlib import sha256

import jsonschema_rs
from anthropic.types.beta.message_create_params import MessageCreateParamsStreaming as BetaParams
from anthropic.types.message_create_params import MessageCreateParamsStreaming as Params

from .sdk_types import mismatches
from .stand_in import StandIn, rule

DOCS = "https://platform.claude.com/docs/en"
BINDING_BETA = "thinking-binding-controls-2026-08-01"
DROP = {"prefix_mismatch_behavior": "drop_block"}
STALE = (
    "Invalid `signature` in `thinking` block. The block is bound to a different conversation. Remove the "
    'block, or set `thinking.block_binding.prefix_mismatch_behavior` to "drop_block".'
)
_ERROR_TYPES = {401: "authentication_error", 404: "not_found_error"}
_NOT_ENFORCED = {"minimum", "maximum", "exclusiveMinimum", "multipleOf", "maxItems", "maxLength", "oneOf"}


def digest(value):
    return sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


class Prefix:
    """Follows a request block by block, as a model that binds its thinking does."""

    def __init__(self, blocks, signature_of):
        self.shown, self.stale = [], []
        self._others, self._thought = [], ""
        for block in blocks:
            if (signature := signature_of(block)) is None:
                self._others.append(block)
            elif self._fits(signature):
                self._thought = digest(signature)
            else:
                self.stale.append(block)
                continue
            self.shown.append(block)

    @property
    def signature(self):
        """For a block that is made at the end of this request."""
        return f"{digest(self._others)}.{self._thought}"

    def _fits(self, signature):
        # Thinking may be left out from the start, but not from between other thinking.
        return signature == self.signature or (not self._thought and signature.startswith(self.signature))


def tool_schema_faults(schema):
    """Claude's rules for a tool's input, wherever it is served."""
    if not jsonschema_rs.meta.is_valid(schema):
        yield "input_schema: JSON schema is invalid. It must match JSON Schema draft 2020-12"
    if {"oneOf", "allOf", "anyOf"} & set(schema):
        yield "input_schema: input_schema does not support oneOf, allOf, or anyOf at the top level"
    if not all(re.fullmatch("[a-zA-Z0-9_.-]{1,64}", name) for name in schema.get("properties", ())):
        yield "input_schema.properties: Property keys should match pattern '^[a-zA-Z0-9_.-]{1,64}$'"


def blocks_of(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def flattened(body):
    """Tools, instructions and messages, in the order in which the model reads them."""
    spoken = [b | {"role": each["role"]} for each in body["messages"] for b in blocks_of(each["content"])]
    return [*body.get("tools", ()), *blocks_of(body.get("system", [])), *spoken]


def unmarked(block):
    return {name: value for name, value in block.items() if name != "cache_control"}


def schema_parts(schema):
    yield schema
    for child in (*schema.get("properties", {}).values(), *schema.get("anyOf", ()), schema.get("items")):
        if child is not None:
            yield from schema_parts(child)


class Anthropic(StandIn):
    """A current model, which thinks unasked and binds its thinking to what came before it."""

    model = "claude-sonnet-5-6"
    betas = (BINDING_BETA, "context-1m-2025-08-07")
    thinking_types = ("adaptive", "disabled")

    @property
    def settings(self):
        return {"PROVIDER": "anthropic", "MODEL": self.model, "BASE_URL": self.origin, "API_KEY": self.key}

    def reset(self):
        super().reset()
        self.cached = set()
        self.read_from_cache = []  # the blocks that the latest request found there

    def error_body(self, message, status):
        kind = _ERROR_TYPES.get(status, "invalid_request_error")
        return {"type": "error", "error": {"type": kind, "message": message}}

    @rule(f"{DOCS}/api/errors", 404)
    def known_path_and_model(self, exchange):
        if exchange.path.partition("?")[0] != "/v1/messages":
            yield "Not Found"
        if exchange.body["model"] != self.model:
            yield f"model: {exchange.body['model']}"

    @rule(f"{DOCS}/api/errors", 401)
    def valid_key(self, exchange):
        given = exchange.headers.get("x-api-key") or exchange.headers.get("authorization", "")
        if given.removeprefix("Bearer ") != self.key:
            yield "invalid x-api-key"

    @rule(f"{DOCS}/api/versioning, and the SDK's types")
    def known_version_betas_and_fields(self, exchange):
        if exchange.headers.get("anthropic-version") not in ("2023-06-01", "2026-10-21"):
            yield "anthropic-version: header is required"
        betas = [beta for beta in exchange.headers.get("anthropic-beta", "").split(",") if beta]
        for beta in set(betas) - set(self.betas):
            yield f"Unexpected value(s) `{beta}` for the `anthropic-beta` header."
        yield from mismatches(exchange.body, BetaParams if BINDING_BETA in betas else Params)

    @rule("pydantic-ai's models/anthropic/_thinking_binding.py, and its profiles/anthropic.py")
    def thinking_that_the_model_has(self, exchange):
        thinking = exchange.body.get("thinking")
        if thinking and thinking["type"] not in self.thinking_types:
            yield f"thinking.type.{thinking['type']} is not supported for this model."
        if thinking and "block_binding" in thinking and thinking["type"] != "adaptive":
            yield "thinking.block_binding: Extra inputs are not permitted"

    @rule("https://github.com/anthropics/claude-code/issues/79418, and issue 86664 there")
    def tool_schemas(self, exchange):
        for index, tool in enumerate(exchange.body.get("tools", ())):
            yield from (
                f"tools.{index}.custom.{fault}" for fault in tool_schema_faults(tool.get("input_schema", {}))
            )

    @rule("https://github.com/aliasrobotics/cai/issues/182")
    def no_blank_text_and_a_result_for_each_call(self, exchange):
        awaited = []
        for index, message in enumerate(exchange.body["messages"]):
            blocks = blocks_of(message["content"])
            if not blocks or any(not block.get("text", ".").strip() for block in blocks):
                yield "messages: text content blocks must be non-empty"
            results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
            leading = [block.get("tool_use_id") for block in blocks[: len(results)]]
            if results != leading or sorted(results) != sorted(awaited):
                yield f"messages.{index}: `tool_use` ids were found without `tool_result` blocks"
            awaited = [block["id"] for block in blocks if block["type"] == "tool_use"]

    @rule("pydantic-ai's models/_anthropic_schema_limits.py, and the SDK's `transform_schema`")
    def enforceable_schema(self, exchange):
        wanted = exchange.body.get("output_config", {}).get("format")
        for part in schema_parts(wanted["schema"]) if wanted else ():
            if part.get("type") == "object" and part.get("additionalProperties") is not False:
                yield "output_config.format.schema: 'additionalProperties' must be explicitly set to false"
            if _NOT_ENFORCED & set(part) or not {"type", "anyOf", "enum", "const", "$ref"} & set(part):
                yield f"output_config.format.schema: not supported: {part}"

    @rule("pydantic-ai's models/anthropic/_cache_control.py")
    def four_cache_marks(self, exchange):
        if (found := sum("cache_control" in block for block in flattened(exchange.body))) > 4:
            yield f"A maximum of 4 blocks with cache_control may be provided. Found {found}."

    @rule(f"{DOCS}/build-with-claude/preserved-thinking/fix-bound-to-a-different-conversation")
    def thinking_matches_its_prefix(self, exchange):
        if (
            self.prefix(exchange.body).stale
            and exchange.body.get("thinking", {}).get("block_binding") != DROP
        ):
            yield f"messages.1.content.0: {STALE}"

    def prefix(self, body):
        return Prefix(map(unmarked, flattened(body)), lambda block: block.get("signature"))

    def thinks(self, body):
        return body.get("thinking", {}).get("type") != "disabled"

    def use_cache(self, body, shown):
        """Reads the longest prefix that ends at most twenty blocks before a mark, and writes each mark's."""
        kept = [block for block in flattened(body) if unmarked(block) in shown]
        ends = [end for end, block in enumerate(kept, 1) if "cache_control" in block]
        tried = (end - back for end in ends for back in range(min(20, end)))
        found = max((end for end in tried if digest(shown[:end]) in self.cached), default=0)
        self.read_from_cache = shown[:found]
        self.cached.update(digest(shown[:end]) for end in ends)
        return {"cache_read_input_tokens": found, "cache_creation_input_tokens": max(ends, default=0) - found}

    def stream(self, exchange, reply):
        indexes = iter(range(1000))

        def event(kind, **fields):
            exchange.event({"type": kind, **fields}, kind)

        def block(start, deltas):
            event("content_block_start", index=(index := next(indexes)), content_block=start)
            for delta in deltas:
                event("content_block_delta", index=index, delta=delta)
            event("content_block_stop", index=index)

        prefix = self.prefix(exchange.body)
        read, written = reply.usage
        usage = {"input_tokens": read, "output_tokens": 1, **self.use_cache(exchange.body, prefix.shown)}
        message = {"id": "msg_1", "type": "message", "role": "assistant", "model": self.model, "content": []}
        if prefix.stale:
            dropped = {"type": "thinking_dropped", "reason": "prefix_binding_mismatch"}
            message["input_transformations"] = [dropped | {"path": "messages.1.content.0"}]
        event("message_start", message=message | {"usage": usage})
        if self.thinks(exchange.body):
            signed = {"type": "signature_delta", "signature": prefix.signature}
            block({"type": "thinking", "thinking": "", "signature": ""}, [signed])
        if reply.text:
            deltas = ({"type": "text_delta", "text": chunk} for chunk in exchange.paced(reply))
            block({"type": "text", "text": ""}, deltas)
        for number, (name, arguments) in enumerate(reply.written_calls):
            start = {"type": "tool_use", "id": f"toolu_{len(self.requests)}_{number}", "name": name}
            block(start | {"input": {}}, [{"type": "input_json_delta", "partial_json": arguments}])
        reason = reply.finish or ("tool_use" if reply.calls else "end_turn")
        event("message_delta", delta={"stop_reason": reason}, usage={"output_tokens": written})
        event("message_stop")


class OlderAnthropic(Anthropic):
    """A model that thinks only when it is given a budget, behind a server that knows no beta."""

    model = "claude-haiku-4-5"
    betas = ()
    thinking_types = ("enabled", "disabled")
    thinking_matches_its_prefix = None

    @property
    def settings(self):
        return super().settings | {
            "OPTIONS": {"body": {"thinking": {"type": "enabled", "budget_tokens": 1024}}}
        }

    def thinks(self, body):
        """Only at the start of a turn."""
        opens_turn = blocks_of(body["messages"][-1]["content"])[0]["type"] != "tool_result"
        return opens_turn and body.get("thinking", {}).get("type") == "enabled"

    @rule(f"{DOCS}/build-with-claude/thinking/reference/tool-use")
    def tool_loop_starts_with_thinking(self, exchange):
        firsts = [(each["role"], blocks_of(each["content"])[0]["type"]) for each in exchange.body["messages"]]
        asked = max(i for i, (role, kind) in enumerate(firsts) if role == "user" and kind != "tool_result")
        for _, kind in firsts[asked + 1 : asked + 2]:
            if exchange.body.get("thinking", {}).get("type") == "enabled" and "thinking" not in kind:
                yield f"Expected `thinking` or `redacted_thinking`, but found `{kind}`."
