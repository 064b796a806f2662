"""A stand-in for the Gemini API's own format."""

import json
import re
from base64 import b64encode, urlsafe_b64decode

from google.genai import types
from pydantic import BaseModel, ConfigDict, ValidationError

from .stand_in import StandIn, rule

DOCS = "https://ai.google.dev/gemini-api/docs"
SIGNATURE, NO_SIGNATURE = b"signed by Gemini", b"skip_thought_signature_validator"


class Request(BaseModel):
    """The SDK has a type for each field, but none for the whole body."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    contents: list[types.Content]
    systemInstruction: types.Content | None = None
    tools: list[types.Tool] = []
    toolConfig: types.ToolConfig | None = None
    generationConfig: types.GenerationConfig | None = None


def each(kind, content):
    return [part for part in content["parts"] if kind in part]


class Gemini(StandIn):
    model = "gemini-3.5-flash-lite"

    @property
    def settings(self):
        return {
            "PROVIDER": "pydantic-ai",
            "MODEL": f"google:{self.model}",
            "BASE_URL": self.origin,
            "API_KEY": self.key,
        }

    def error_body(self, message, status):
        name = "NOT_FOUND" if status == 404 else "INVALID_ARGUMENT"
        return {"error": {"code": status, "message": message, "status": name}}

    @rule("the SDK's models.py", 404)
    def known_path_and_model(self, exchange):
        if exchange.path != f"/v1beta/models/{self.model}:streamGenerateContent?alt=sse":
            yield f"{exchange.path.partition(':')[0]} is not found for API version v1beta"

    @rule("pydantic-ai's _model_errors.py")
    def valid_key(self, exchange):
        if exchange.headers.get("x-goog-api-key") != self.key:
            yield "API key not valid. Please pass a valid API key."

    @rule("the SDK's types")
    def known_fields(self, exchange):
        try:
            request = Request.model_validate_json(json.dumps(exchange.body))
        except ValidationError as error:
            yield f"Invalid JSON payload received. {error}"
            return
        for function in (function for tool in request.tools for function in tool.function_declarations or ()):
            if not re.fullmatch(r"[a-zA-Z_][\w.:-]{0,127}", function.name, re.ASCII):
                yield "Invalid function name. Must start with a letter or an underscore."

    @rule("https://github.com/iBUHub/AIStudioToAPI/issues/154")
    def required_names_are_defined(self, exchange):
        for tool in exchange.body.get("tools", ()):
            for index, function in enumerate(tool["functionDeclarations"]):
                schema = types.FunctionDeclaration.model_validate(function).parameters_json_schema
                if set(schema.get("required", ())) - set(schema.get("properties", ())):
                    where = f"GenerateContentRequest.tools[0].function_declarations[{index}]"
                    yield f"* {where}.parameters.required[0]: property is not defined"

    @rule(f"{DOCS}/function-calling")
    def a_response_for_each_call(self, exchange):
        awaited, previous = [], None
        for content in exchange.body["contents"]:
            if not content["parts"]:
                yield "contents.parts must not be empty."
            if [part["functionResponse"]["name"] for part in each("functionResponse", content)] != awaited:
                yield "Please ensure that function response turn comes right after a function call turn."
            awaited = [part["functionCall"]["name"] for part in each("functionCall", content)]
            if awaited and previous != "user":
                yield "Please ensure that function call turn comes immediately after a user turn."
            previous = content["role"]

    @rule(f"{DOCS}/thought-signatures")
    def calls_of_this_turn_are_signed(self, exchange):
        for content in reversed(exchange.body["contents"]):
            if content["role"] == "user" and not each("functionResponse", content):
                return
            for part in each("functionCall", content)[:1]:
                if urlsafe_b64decode(part.get("thoughtSignature", "")) not in (SIGNATURE, NO_SIGNATURE):
                    yield "Function call is missing a thought_signature in functionCall parts."

    def stream(self, exchange, reply):
        read, written = reply.usage
        usage = {"promptTokenCount": read, "candidatesTokenCount": written, "totalTokenCount": read + written}
        common = {"usageMetadata": usage, "modelVersion": self.model, "responseId": "r1"}

        def event(parts, **fields):
            exchange.event(
                common | {"candidates": [{"content": {"role": "model", "parts": parts}, **fields}]}
            )

        if reply.finish == "PROHIBITED_CONTENT":
            return exchange.event(common | {"promptFeedback": {"blockReason": reply.finish}})
        for chunk in exchange.paced(reply):
            event([{"text": chunk}])
        # The signature is on the first call, or else on a last part without text.
        parts = [{"functionCall": {"name": name, "args": args}} for name, args in reply.calls] or [
            {"text": ""}
        ]
        parts[0]["thoughtSignature"] = b64encode(SIGNATURE).decode()
        return event(parts, finishReason=reply.finish or "STOP")
