"""Search by meaning: with a tiny model, with the real local one, and with OpenAI's rules."""

import json
import sys

import pytest
from django.core.checks import run_checks
from django.core.management import CommandError
from django.db import connection
from django.test.utils import CaptureQueriesContext
from openai.types import CreateEmbeddingResponse, EmbeddingCreateParams
from pydantic import TypeAdapter

from tests.support.model_server import ScriptedServer

from .conftest import HELP, declare, ids, index
from .embedders import Counting, vector_of
from .test_search import LANGUAGES

pytestmark = pytest.mark.django_db

FILLER = {n: f"Catalogue item{n} maker{n % 37}" for n in range(600)}


def test_a_passage_that_shares_no_word_is_found_among_many_and_new_ones_follow(counting):
    texts = declare(FILLER | {"returns": "A refund."})
    index()
    assert ids("reimbursement")[0] == "returns"
    texts["shipping"] = "Parcels."
    del texts["returns"]
    index()
    assert ids("courier")[0] == "shipping"
    assert "returns" not in ids("reimbursement")


def test_pgvector_is_used_where_it_is_installed(counting):
    if connection.vendor != "postgresql":
        pytest.skip("needs PostgreSQL")
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1 FROM pg_available_extensions WHERE name = 'vector'")
        if not cursor.fetchone():
            pytest.skip("needs pgvector")
        declare(FILLER | {"returns": "A refund."})
        declare({"private": "A refund."}, name="private", public=False)
        index()
        without = ids("reimbursement")
        cursor.execute("CREATE EXTENSION vector")
    with CaptureQueriesContext(connection) as queries:
        assert ids("reimbursement")[0] == without[0] == "returns"
    assert any("ORDER BY bits" in query["sql"] for query in queries)


def test_another_model_embeds_everything_again_and_words_serve_meanwhile(counting, configure):
    declare({"returns": "A refund."})
    index()
    configure(EMBEDDINGS={"MODEL": "second"})
    assert (ids("reimbursement"), ids("refund")) == ([], ["returns"])
    index()
    assert (ids("reimbursement"), len(counting)) == (["returns"], 2)


def test_if_embedding_fails_words_still_find_and_the_next_run_goes_on(counting, caplog):
    declare()
    Counting.failure = RuntimeError("no memory")
    with pytest.raises(CommandError, match="Embedding failed: It raised RuntimeError"):
        index()
    assert ids("refund") == ["returns"]
    assert "the search goes by words alone" in caplog.text
    Counting.failure = None
    assert "embedded: 3" in index()


def test_the_local_model_finds_by_meaning_and_does_not_spoil_other_scripts(configure):
    configure(EMBEDDINGS={"PROVIDER": "local"})
    declare(HELP | LANGUAGES)
    index()
    assert ids("Can I get my money back?")[0] == "returns"
    assert ids("When can I visit the store?")[0] == "hours"
    assert ids("Wie funktioniert die Rückgabe?")[0] == "de-returns"
    assert ids("我可以退货吗？") == ["zh-returns"]
    assert ids("ما هي سياسة الإرجاع؟") == ["ar-returns"]


@pytest.mark.parametrize(
    ("embeddings", "words"),
    [({"PROVIDER": "anthropic"}, "use 'local', 'openai'"), ({"PROVIDER": "openai"}, "MODEL is missing")],
)
def test_check_names_a_mistake_in_the_setting(configure, embeddings, words):
    configure(EMBEDDINGS=embeddings)
    assert any("EMBEDDINGS" in each.msg and words in each.hint for each in run_checks())


class EmbeddingServer(ScriptedServer):
    """Holds requests to the limits in the OpenAI SDK's `EmbeddingCreateParams`, and answers out of order."""

    refusals = ()

    def answer(self, exchange):
        body = exchange.body
        TypeAdapter(EmbeddingCreateParams).validate_python(body)
        texts, key = body["input"], exchange.headers["authorization"]
        if self.refusals:
            return exchange.refuse(self.refusals.pop(0), {"message": f"No, {key}."}, {"retry-after": "0.01"})
        if exchange.path != "/v1/embeddings" or not 1 <= len(texts) <= 2048 or not all(texts):
            return exchange.refuse(404, {"message": "Not so."})
        if any("UNREADABLE" in text for text in texts):
            return exchange.refuse(400, {"message": "This model's maximum context length is 8192 tokens."})
        if any("CRASHING" in text for text in texts):
            return exchange.refuse(500, {"message": "unsupported value: NaN"}, {"retry-after": "0.01"})
        rows = [
            {
                "object": "embedding",
                "index": at,
                "embedding": vector_of(text, size=body.get("dimensions", 128)),
            }
            for at, text in enumerate(texts)
        ]
        usage = {"prompt_tokens": 1, "total_tokens": 1}
        answer = {"object": "list", "model": body["model"], "data": rows[::-1], "usage": usage}
        exchange.begin(200, "application/json")
        return exchange.write(json.dumps(CreateEmbeddingResponse.model_validate(answer).model_dump()))


@pytest.fixture
def openai(configure):
    with EmbeddingServer() as server:
        address = f"{server.origin}/v1"
        configure(
            EMBEDDINGS={
                "PROVIDER": "openai",
                "MODEL": "small",
                "API_KEY": "sk-very-secret-key",
                "BASE_URL": address,
            }
        )
        yield server


def test_openai_outlasts_a_rate_limit_and_a_passage_that_it_refuses(openai, configure):
    configure(EMBEDDINGS={"OPTIONS": {"body": {"dimensions": 100}}})
    declare({"returns": "A refund.", "odd": "UNREADABLE kettle", "shipping": "Parcels."})
    openai.refusals = [429, 500]
    index()
    assert [ids(query)[0] for query in ("reimbursement", "courier", "kettle")] == [
        "returns",
        "shipping",
        "odd",
    ]
    ids("UNREADABLE")
    assert ids("courier")[0] == "shipping"


def test_a_passage_that_always_crashes_the_server_holds_up_no_other(openai):
    declare({"odd": "CRASHING kettle", "returns": "A refund."})
    index()
    assert [ids(query)[0] for query in ("reimbursement", "kettle")] == ["returns", "odd"]


def test_a_refused_key_is_named_as_the_cause_and_never_shown(openai, caplog):
    declare()
    openai.refusals = [401] * 9
    with pytest.raises(CommandError, match=r"HTTP 401.*\[hidden\]"):
        index()
    assert ids("refund") == ["returns"]
    assert "very-secret" not in caplog.text


def test_without_the_extra_the_command_says_what_to_install(configure, monkeypatch):
    configure(EMBEDDINGS={"PROVIDER": "local"})
    monkeypatch.setitem(sys.modules, "numpy", None)
    declare()
    with pytest.raises(CommandError, match="the knowledge extra is not installed"):
        index()
    assert ids("refund") == ["returns"]
