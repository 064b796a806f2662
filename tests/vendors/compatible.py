"""Other services that speak chat completions. Each model reasons, in the field that its service uses."""

import json
import re
from itertools import pairwise

from groq.types.chat.completion_create_params import CompletionCreateParams as GroqParams
from mistralai.client.models import ChatCompletionStreamRequest
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openrouter.components import ChatRequest

from tests.support.model_server import history_faults, stream_chunks

from .openai import functions, schema_parts
from .sdk_types import mismatches, model_mismatches
from .stand_in import StandIn, rule

THOUGHT = "Let me think."


def assistant_messages(body):
    return [message for message in body["messages"] if message["role"] == "assistant"]


def calls_of_this_turn(body):
    """The assistant's messages with calls that follow the last user message."""
    messages = body["messages"]
    start = max(index for index, message in enumerate(messages) if message["role"] == "user")
    return [message for message in messages[start:] if message.get("tool_calls")]


class Compatible(StandIn):
    prefix = "/v1"
    opening = on_first_call = None
    own_fields = ()  # what it takes beyond OpenAI's types

    @property
    def settings(self):
        address = {"BASE_URL": self.origin + self.prefix, "API_KEY": self.key}
        return {"PROVIDER": "openai", "MODEL": self.model, **address}

    @rule("openai/resources/chat/completions/completions.py", 404)
    def known_path(self, exchange):
        if exchange.path != f"{self.prefix}/chat/completions":
            yield "Not found"

    @rule("openai/types/chat/completion_create_params.py, for services whose client is OpenAI's SDK")
    def sdk_types(self, exchange):
        def without_own(fields):
            return {name: value for name, value in fields.items() if name not in self.own_fields}

        yield from mismatches(json.loads(json.dumps(exchange.body), object_hook=without_own), self.sdk_type)

    sdk_type = CompletionCreateParamsStreaming

    @rule("pydantic_ai/providers/openai.py, rejects_unpaired_tool_calls")
    def calls_and_results_pair_up(self, exchange):
        yield from history_faults(exchange.body["messages"])

    def stream(self, exchange, reply):
        stream_chunks(exchange, reply, {"role": "assistant", **(self.opening or {})}, self.on_first_call)


class GeminiCompatible(Compatible):
    model = "gemini-3.5-flash"
    prefix = "/v1beta/openai"
    own_fields = ("extra_content",)
    on_first_call = {"extra_content": {"google": {"thought_signature": "c2lnbmVk"}}}

    def error_body(self, message, status):
        return [{"error": {"code": status, "message": message, "status": "INVALID_ARGUMENT"}}]

    @rule(
        "https://github.com/liliMozi/openhanako/issues/394; https://github.com/leookun/cursor-byok/issues/112"
    )
    def known_fields(self, exchange):
        for name in exchange.body.keys() & {"store", "prompt_cache_key"}:
            yield f'Invalid JSON payload received. Unknown name "{name}": Cannot find field.'

    @rule("https://github.com/openai/openai-agents-python/issues/656")
    def no_schema_beside_tools(self, exchange):
        if {"tools", "response_format"} <= exchange.body.keys():
            yield "Function calling with a response mime type: 'application/json' is unsupported"

    @rule("https://github.com/cline/cline/issues/7339")
    def arrays_have_items(self, exchange):
        for index, function in enumerate(functions(exchange.body)):
            for part in schema_parts(function["parameters"]):
                if part.get("type") == "array" and "items" not in part:
                    yield (
                        f"* GenerateContentRequest.tools[0].function_declarations[{index}]: "
                        "items: missing field."
                    )

    @rule(
        "https://github.com/TokenRhythm/opensquilla/issues/225; "
        "https://github.com/earendil-works/pi/issues/1829"
    )
    def calls_of_this_turn_are_signed(self, exchange):
        for message in calls_of_this_turn(exchange.body):
            signature = (
                message["tool_calls"][0].get("extra_content", {}).get("google", {}).get("thought_signature")
            )
            if signature not in ("c2lnbmVk", "skip_thought_signature_validator"):
                yield "Function call is missing a thought_signature in functionCall parts."


class MistralRules(Compatible):
    """What Mistral's tokenizer demands, wherever it runs."""

    @rule("https://github.com/karthink/gptel/issues/1203")
    def ids_have_nine_characters(self, exchange):
        for message in assistant_messages(exchange.body):
            for each in message.get("tool_calls") or ():
                if not re.fullmatch("[a-zA-Z0-9]{9}", each["id"]):
                    yield f"Tool call id was {each['id']} but must be a-z, A-Z, 0-9, with a length of 9."

    @rule("pydantic_ai/models/mistral.py, _separate_tool_and_user_messages")
    def no_user_after_tool(self, exchange):
        if ("tool", "user") in pairwise(message["role"] for message in exchange.body["messages"]):
            yield "Unexpected role 'user' after role 'tool'"


class Mistral(MistralRules):
    model = "mistral-large-latest"

    def error_body(self, message, status):
        return {"object": "error", "message": message, "type": "invalid_request_error"}

    @rule(
        "mistralai/client/models/chatcompletionstreamrequest.py; "
        "https://github.com/dnakov/anon-kode/issues/53",
        422,
    )
    def sdk_types(self, exchange):
        for found in model_mismatches(exchange.body, ChatCompletionStreamRequest):
            detail = {
                "type": "extra_forbidden",
                "loc": found.split()[-1].split("."),
                "msg": "Extra inputs are not permitted",
            }
            yield self.error_body({"detail": [detail]}, 422)


class DeepSeek(Compatible):
    model = "deepseek-v4-pro"
    prefix = ""
    own_fields = ("reasoning_content",)
    opening = {"reasoning_content": THOUGHT}

    @rule("pydantic_ai/providers/deepseek.py")
    def no_json_schema(self, exchange):
        if exchange.body.get("response_format", {}).get("type") == "json_schema":
            yield "This response_format type is unavailable now"

    @rule("pydantic_ai/providers/deepseek.py; https://github.com/NousResearch/hermes-agent/pull/15228")
    def reasoning_comes_back(self, exchange):
        if "tools" in exchange.body and any(
            "reasoning_content" not in each for each in assistant_messages(exchange.body)
        ):
            yield "The `reasoning_content` in the thinking mode must be passed back to the API."


class Groq(Compatible):
    model = "openai/gpt-oss-120b"
    prefix = "/openai/v1"
    sdk_type = GroqParams
    own_fields = ("stream_options",)  # groq/types/chat/chat_completion_chunk.py describes it
    opening = {"reasoning": THOUGHT}

    def error_body(self, message, status):
        unknown = re.sub(r"Unknown parameter: (.+)\.(\w+)", r"'\1' : property '\2' is unsupported", message)
        return super().error_body(unknown, status)

    @rule("pydantic_ai/models/groq.py, _response_format")
    def no_schema_beside_tools(self, exchange):
        if exchange.body.get("tools") and exchange.body.get("response_format"):
            yield "json mode cannot be combined with tool/function calling"

    @rule("https://github.com/anomalyco/opencode/issues/1000")
    def output_limit(self, exchange):
        if exchange.body.get("max_tokens", 0) > 16384:
            yield "`max_tokens` must be less than or equal to `16384`"


class OpenRouter(Compatible):
    model = "google/gemini-3.5-flash"
    prefix = "/api/v1"
    details = [{"type": "reasoning.encrypted", "data": "c2lnbmVk", "format": "google-gemini-v1", "index": 0}]
    opening = {"reasoning": THOUGHT, "reasoning_details": details}
    offensive = "something offensive"

    @rule("openrouter/components/chatrequest.py")
    def sdk_types(self, exchange):
        yield from model_mismatches(exchange.body, ChatRequest)

    @rule("https://github.com/OpenHands/software-agent-sdk/issues/1500")
    def reasoning_details_come_back(self, exchange):
        for message in calls_of_this_turn(exchange.body):
            if [each.get("data") for each in message.get("reasoning_details", ())] != ["c2lnbmVk"]:
                yield "Function call is missing a thought_signature in functionCall parts."

    @rule("pydantic_ai/models/openai/_errors.py, flags_input", 403)
    def moderation(self, exchange):
        if self.offensive in json.dumps(exchange.body):
            metadata = {"reasons": ["harassment"], "flagged_input": self.offensive}
            yield {"error": {"code": 403, "message": "Flagged.", "metadata": metadata}}


class Ollama(Compatible):
    model = "qwen3"
    own_fields = ("reasoning",)
    opening = {"reasoning": THOUGHT}

    @rule("https://github.com/ollama/ollama/pull/11759")
    def arguments_are_an_object(self, exchange):
        for message in assistant_messages(exchange.body):
            for each in message.get("tool_calls") or ():
                if not each["function"]["arguments"].startswith("{"):
                    yield "invalid tool call arguments"


class VLLM(MistralRules):
    """Serving a Mistral model, the strictest that it has."""

    model = "mistralai/Mistral-Small-3.2-24B-Instruct-2506"
    window = 131_072

    @rule("pydantic_ai/providers/vllm.py")
    def one_system_message(self, exchange):
        if any(message["role"] == "system" for message in exchange.body["messages"][1:]):
            yield "System message must be at the beginning."

    @rule("https://github.com/vllm-project/vllm/issues/20409")
    def input_and_output_fit(self, exchange):
        asked = len(json.dumps(exchange.body)) // 4 + exchange.body.get("max_tokens", 0)
        if asked > self.window:
            yield (
                f"This model's maximum context length is {self.window} tokens. However, "
                f"you requested {asked} tokens."
            )


class LlamaCpp(Compatible):
    """With a template that checks the order of roles."""

    model = "devstral"
    own_fields = ("reasoning_content",)
    opening = {"reasoning_content": THOUGHT}
    window = 32_768

    @rule("https://github.com/SWE-agent/mini-swe-agent/issues/759", 500)
    def roles_alternate(self, exchange):
        said = [
            each["role"]
            for each in exchange.body["messages"]
            if each["role"] != "tool" and not each.get("tool_calls")
        ]
        if any(first == second for first, second in pairwise(said)):
            yield (
                "Jinja Exception: After the optional system message, conversation "
                "roles must alternate user and "
                "assistant roles except for tool calls and results."
            )

    @rule("https://github.com/oobabooga/textgen/issues/7257")
    def input_fits(self, exchange):
        if len(json.dumps(exchange.body)) // 4 > self.window:
            message = "the request exceeds the available context size"
            yield {"error": {"message": message, "type": "exceed_context_size_error", "n_ctx": self.window}}
