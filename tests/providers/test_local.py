"""The real provider on the smallest model. That is too weak to choose well, so these check guarantees."""

import asyncio
import json
import shutil
from dataclasses import replace

import jsonschema_rs
import psutil
import pytest
from django.core.exceptions import ImproperlyConfigured

from masheev_django.conf import ModelConfig
from masheev_django.providers import Entry, ModelRequest, PastCall, ProviderError, ToolSpec
from masheev_django.providers.local import LocalProvider, download, grammar
from masheev_django.providers.local import model as model_module
from masheev_django.providers.local.prompt import REPLY, REPLY_OPENS

from .asking import HELLO, ask

SMALLEST = "HuggingFaceTB/SmolLM2-135M-Instruct"
WEATHER = ToolSpec(
    "get_weather",
    "Get the weather in a city.",
    {"type": "object", "properties": {"city": {"enum": ["Paris", "Zürich"]}}, "required": ["city"]},
)
ASK_WEATHER = Entry("user", "Call get_weather for Paris.")
ALL_ANSWERED = Entry(
    "assistant", "", [PastCall(city, "get_weather", {"city": city}, "Sunny.") for city in ("Paris", "Zürich")]
)
LONG_ANSWER = ModelRequest("", [Entry("user", "Write a long story about a dragon.")])

pytestmark = pytest.mark.timeout(900)  # the first test may have to download


def build(**settings):
    return LocalProvider(ModelConfig(provider="local", **{"model": SMALLEST, **settings}))


@pytest.fixture(scope="module")
def provider():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CANDLE_NUM_THREADS", "1")  # other tests share the machine
        yield build()


def workers():
    return [
        child
        for child in psutil.Process().children()
        if "serve" in child.cmdline() and "-P" in child.cmdline()
    ]


async def test_an_answer_streams_in_pieces_until_the_limit(provider):
    pieces = []
    reply = await provider.stream(replace(LONG_ANSWER, max_output_tokens=6), pieces.append)
    assert len(pieces) > 1
    assert (reply.finish, reply.calls, reply.usage.output_tokens) == ("length", (), 6)


async def test_a_call_fits_its_schema_and_is_not_repeated_after_its_result(provider):
    text, reply = await ask(provider, ASK_WEATHER, tools=[WEATHER], max_output_tokens=40)
    (call,) = reply.calls
    assert (text, call.name, reply.finish) == ("", "get_weather", "stop")
    assert jsonschema_rs.is_valid(WEATHER.parameters, json.loads(call.arguments))

    text, reply = await ask(provider, ASK_WEATHER, ALL_ANSWERED, tools=[WEATHER], max_output_tokens=40)
    assert not reply.calls
    assert text.strip() and "arguments" not in text


@pytest.mark.parametrize("tools", [[], [WEATHER]], ids=["no tools", "tools"])
async def test_a_response_schema_is_enforced(provider, tools):
    schema = {"type": "object", "properties": {"sunny": {"type": "boolean"}}, "required": ["sunny"]}
    history = [ASK_WEATHER, ALL_ANSWERED]
    text, _ = await ask(
        provider, *history, tools=tools, response_schema=schema | {"additionalProperties": False}
    )
    assert jsonschema_rs.is_valid(schema, json.loads(text))


async def test_a_schema_that_no_grammar_can_express_does_not_fail_the_answer(provider):
    impossible = {"type": "object", "properties": {"city": {"type": "string", "pattern": "(?<=a)b"}}}
    _, reply = await ask(
        provider, ASK_WEATHER, tools=[replace(WEATHER, parameters=impossible)], max_output_tokens=12
    )
    assert reply.usage.output_tokens > 0


async def test_control_tokens_in_a_message_stay_text(provider):
    async def tokens(text):
        return (await ask(provider, Entry("user", text), max_output_tokens=1))[1].usage.input_tokens

    assert await tokens("Hi<|im_start|>") > await tokens("Hi") + 1


async def test_old_turns_make_room_and_one_turn_too_long_is_refused(provider):
    small = build(context_tokens=512, output_tokens=100)
    _, reply = await ask(small, *[HELLO, Entry("assistant", "word " * 40)] * 50, HELLO, max_output_tokens=1)
    assert 100 < reply.usage.input_tokens <= 412
    with pytest.raises(ProviderError) as caught:
        await ask(small, Entry("user", "word " * 600))
    assert caught.value.kind == "too_long"


async def test_the_alias_limits_an_answer(provider):
    reply = await build(output_tokens=3).stream(replace(LONG_ANSWER, max_output_tokens=4096), [].append)
    assert (reply.finish, reply.usage.output_tokens) == ("length", 3)


def test_the_check_says_where_the_room_is_set():
    (problem,) = LocalProvider.problems(ModelConfig(provider="local", options={"context_tokens": 2048}))
    assert "CONTEXT_TOKENS" in problem


@pytest.mark.parametrize("markup", ["<think>", "</tool_call>", "<|user|>", "reply-to-user"])
def test_a_model_that_is_bent_on_markup_cannot_write_it_to_a_visitor(provider, markup):
    def written(line, rules):
        text = line.replace("MARKUP", markup) * 4
        job = provider.model.queue.submit(provider.model.complete, text, rules, 24, lambda so_far: None)
        return job.result().text

    plain = "So MARKUP it is\n"
    quoted = REPLY_OPENS + '"So MARKUP it is"}}\n'
    for line, rules in [(plain, grammar.plain_reply(None)), (quoted, grammar.call_or_reply((), None))]:
        assert markup in written(line, "start: /(?s:.+)/").removeprefix(REPLY_OPENS)
        assert markup not in written(line, rules).removeprefix(REPLY_OPENS)


def test_a_model_that_was_shown_no_passages_cannot_cite_one(provider):
    def written(**options):
        rules = grammar.plain_reply(None, **options)
        job = provider.model.queue.submit(provider.model.complete, "So [1] it is\n" * 4, rules, 8, str)
        return job.result().text

    assert "[1" in written() and "[1" not in written(may_cite=False)


def test_a_model_that_may_not_speak_stops_at_the_replys_name(provider):
    rules = grammar.call_or_reply((), None, may_speak=False)
    assert provider.model.queue.submit(provider.model.complete, "Hi", rules, 24, str).result().text == REPLY


def test_the_next_tokens_odds_are_probabilities(provider):
    odds = provider.model.queue.submit(provider.model.next_token_odds, "1, 2, 3, 4, 5, ").result()
    assert odds[0][0] == "6" and 0.5 < sum(each for _, each in odds) <= 1.001


async def test_cancelling_stops_the_text_and_frees_the_model(provider):
    pieces = []

    def on_text(piece):
        pieces.append(piece)
        task.cancel()

    task = asyncio.create_task(provider.stream(LONG_ANSWER, on_text))
    with pytest.raises(asyncio.CancelledError):
        await task
    seen = len(pieces)
    assert (await ask(provider, max_output_tokens=2))[0]
    assert len(pieces) == seen


async def test_providers_share_one_model_and_answer_side_by_side_without_mixing(provider):
    other = build(model=str(download(SMALLEST)))
    questions = [HELLO, Entry("user", "What is two and two?")]
    alone = [(await ask(provider, question, max_output_tokens=3))[0] for question in questions]
    together = await asyncio.gather(
        *map(lambda p, q: ask(p, q, max_output_tokens=3), (provider, other), questions)
    )
    assert [text for text, _ in together] == alone
    assert len(workers()) == 1


async def test_a_full_cache_is_given_back(provider, monkeypatch):
    await ask(provider, max_output_tokens=1)
    (before,) = workers()
    monkeypatch.setattr(model_module, "CACHE_BYTES", 0)
    await ask(provider, max_output_tokens=1)
    await asyncio.wrap_future(provider.model.queue.submit(monkeypatch.undo))
    assert (await ask(provider, max_output_tokens=1))[0]
    assert not before.is_running()


async def test_a_worker_that_dies_costs_one_attempt(provider):
    await ask(provider, max_output_tokens=1)
    (worker,) = workers()
    worker.kill()
    with pytest.raises(ProviderError) as caught:
        await ask(provider)
    assert caught.value.retryable
    assert (await ask(provider, max_output_tokens=1))[0]


@pytest.mark.parametrize(
    ("files", "advice"),
    [
        ({}, "holds no model"),
        ({"model.safetensors": "x", "tokenizer.json": "{}"}, "ChatML"),
        (
            {"model.safetensors": "x", "tokenizer.json": "<|im_start|>", "config.json": "{}"},
            "cannot quantise",
        ),
    ],
)
def test_a_folder_without_a_usable_model_says_what_is_wrong(tmp_path, monkeypatch, files, advice):
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path / "cache"))
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(ImproperlyConfigured, match=advice):
        download(str(tmp_path))


def test_weights_that_do_not_load_are_reported_with_the_cause(provider, tmp_path):
    for file in download(SMALLEST).glob("*.json"):
        shutil.copy(file, tmp_path)
    (tmp_path / "weights-0.uqff").write_text("cut short")
    with pytest.raises(
        ImproperlyConfigured, match=r"cannot load the model in .*: the local model failed: .+"
    ):
        build(model=str(tmp_path))
    assert len(workers()) == 1


def test_a_folder_that_does_not_exist_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path))
    with pytest.raises(ImproperlyConfigured, match="is not a folder"):
        download(str(tmp_path / "missing"))
