"""Stand-ins for Amazon Bedrock's ConverseStream."""

import json
import re
import struct
from functools import cache
from urllib.parse import unquote
from zlib import crc32

import botocore.session
from botocore.validate import ParamValidator

from .anthropic import BINDING_BETA, DROP, STALE, Prefix, tool_schema_faults
from .stand_in import StandIn, rule

DOCS = "https://docs.aws.amazon.com/bedrock/latest"
_ERROR_TYPES = {403: "UnrecognizedClientException", 404: "UnknownOperationException"}


@cache
def request_shape():
    service = botocore.session.Session().get_service_model("bedrock-runtime")
    return service.operation_model("ConverseStream").input_shape


def flattened(body):
    spoken = [block | {"role": each["role"]} for each in body["messages"] for block in each["content"]]
    return [*body.get("toolConfig", {}).get("tools", ()), *body.get("system", ()), *spoken]


def send_event(exchange, kind, **fields):
    """One message of AWS's binary event stream."""
    headers = b"".join(
        struct.pack(f">B{len(name)}sBH{len(value)}s", len(name), name, 7, len(value), value)
        for name, value in {b":message-type": b"event", b":event-type": kind.encode()}.items()
    )
    payload = json.dumps(fields).encode()
    lengths = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    message = lengths + struct.pack(">I", crc32(lengths)) + headers + payload
    message += struct.pack(">I", crc32(message))
    exchange.wfile.write(b"%x\r\n%b\r\n" % (len(message), message))


class Bedrock(StandIn):
    """A model that does not think."""

    model = "us.amazon.nova-2-lite-v1:0"

    @property
    def settings(self):
        # Requests are signed, since botocore sends an API key only over HTTPS.
        keys = {"aws_access_key_id": self.key, "aws_secret_access_key": "stand-in-secret"}
        provider = {"region_name": "us-east-1", "base_url": self.origin, **keys}
        return {
            "PROVIDER": "pydantic-ai",
            "MODEL": f"bedrock:{self.model}",
            "OPTIONS": {"provider": provider},
        }

    def error_body(self, message, status):
        return {"__type": _ERROR_TYPES.get(status, "ValidationException"), "message": message}

    @rule("botocore's model of the service", 404)
    def known_path(self, exchange):
        if not re.fullmatch("/model/[^/]+/converse-stream", exchange.path):
            yield "Not Found"

    @rule("botocore's model of the service", 403)
    def valid_key(self, exchange):
        if f"Credential={self.key}/" not in exchange.headers.get("authorization", ""):
            yield "The security token included in the request is invalid."

    @rule("botocore's model of the service, and pydantic-ai's models/bedrock.py")
    def known_model_and_fields(self, exchange):
        if unquote(exchange.path.split("/")[2]) != self.model:
            yield "The provided model identifier is invalid."
        report = ParamValidator().validate(exchange.body | {"modelId": self.model}, request_shape())
        if report.has_errors():
            yield report.generate_report()

    @rule("pydantic-ai's models/bedrock.py")
    def roles_alternate(self, exchange):
        roles = [message["role"] for message in exchange.body["messages"]]
        if roles != (["user", "assistant"] * len(roles))[: len(roles)] or roles[-1] != "user":
            yield "A conversation must start with a user message, and alternate between the roles."

    @rule("https://github.com/NousResearch/hermes-agent/issues/55092")
    def no_blank_text(self, exchange):
        if any(not block.get("text", ".").strip() for block in flattened(exchange.body)):
            yield "The text field in the ContentBlock object at messages.0.content.0 is blank."

    @rule("pydantic-ai's models/bedrock.py")
    def tools_beside_calls_and_a_result_for_each(self, exchange):
        awaited = []
        for index, message in enumerate(exchange.body["messages"]):
            if [
                each["toolResult"]["toolUseId"] for each in message["content"] if "toolResult" in each
            ] != awaited:
                yield f"Expected toolResult blocks at messages.{index}.content for: {awaited}"
            awaited = [each["toolUse"]["toolUseId"] for each in message["content"] if "toolUse" in each]
            if awaited and "toolConfig" not in exchange.body:
                yield "The toolConfig field must be defined when using toolUse and toolResult content blocks."

    @rule(f"{DOCS}/APIReference/API_runtime_Message.html")
    def text_beside_a_document(self, exchange):
        for message in exchange.body["messages"]:
            kinds = {kind for block in message["content"] for kind in block}
            if "document" in kinds and "text" not in kinds:
                yield "A text block must be included when using documents."

    @rule(f"{DOCS}/userguide/prompt-caching.html")
    def four_cache_points(self, exchange):
        if sum("cachePoint" in block for block in flattened(exchange.body)) > 4:
            yield "A maximum of 4 blocks with cache_control may be provided."

    def thinking(self, body):
        return []

    def stream(self, exchange, reply):
        indexes = iter(range(1000))

        def block(deltas, start=None):
            index = next(indexes)
            if start:
                send_event(exchange, "contentBlockStart", contentBlockIndex=index, start=start)
            for delta in deltas:
                send_event(exchange, "contentBlockDelta", contentBlockIndex=index, delta=delta)
            send_event(exchange, "contentBlockStop", contentBlockIndex=index)

        send_event(exchange, "messageStart", role="assistant")
        if thinking := self.thinking(exchange.body):
            block({"reasoningContent": delta} for delta in thinking)
        if reply.text:
            block({"text": chunk} for chunk in exchange.paced(reply))
        for number, (name, arguments) in enumerate(reply.written_calls):
            start = {"toolUse": {"toolUseId": f"tooluse_{len(self.requests)}_{number}", "name": name}}
            block([{"toolUse": {"input": arguments}}], start)
        send_event(
            exchange, "messageStop", stopReason=reply.finish or ("tool_use" if reply.calls else "end_turn")
        )
        read, written = reply.usage
        usage = {"inputTokens": read, "outputTokens": written, "totalTokens": read + written + 5}
        usage |= {"cacheReadInputTokens": 3, "cacheWriteInputTokens": 2}
        send_event(exchange, "metadata", usage=usage, metrics={"latencyMs": 1})


class ClaudeOnBedrock(Bedrock):
    model = "global.anthropic.claude-sonnet-5-6"

    @rule("https://github.com/anthropics/claude-code/issues/79418, and issue 86664 there")
    def tool_schemas(self, exchange):
        for index, tool in enumerate(exchange.body.get("toolConfig", {}).get("tools", ())):
            for fault in (
                tool_schema_faults(tool["toolSpec"]["inputSchema"]["json"]) if "toolSpec" in tool else ()
            ):
                yield f"The model returned the following errors: tools.{index}.custom.{fault}"

    @rule(f"{DOCS}/userguide/claude-messages-thinking-block-binding.html")
    def thinking_matches_its_prefix(self, exchange):
        fields = exchange.body.get("additionalModelRequestFields", {})
        binding = fields.get("thinking", {}).get("block_binding")
        if binding and BINDING_BETA not in fields.get("anthropic_beta", ()):
            yield "thinking.block_binding: Extra inputs are not permitted"
        if self.prefix(exchange.body).stale and binding != DROP:
            yield f"The model returned the following errors: messages.1.content.0: {STALE}"

    def prefix(self, body):
        blocks = (block for block in flattened(body) if "cachePoint" not in block)
        return Prefix(
            blocks, lambda each: each.get("reasoningContent", {}).get("reasoningText", {}).get("signature")
        )

    def thinking(self, body):
        return [{"text": "Hm."}, {"signature": self.prefix(body).signature}]
