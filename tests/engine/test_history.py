import pytest

from masheev_django import Chat, tool
from masheev_django.providers import ProviderError
from masheev_django.testing import call, scripted_model

pytestmark = pytest.mark.django_db


def size(request):
    texts = [request.instructions]
    for entry in request.history:
        texts += [entry.text, *(past.result for past in entry.calls)]
    return sum(len(text.encode()) for text in texts)


@pytest.mark.parametrize("word", ["word ", "漢字"])
def test_a_long_conversation_is_trimmed_in_a_few_steps(configure, word):
    configure(LIMITS={"CONTEXT_TOKENS": 4000})
    with scripted_model(*[call("echo", text="x" * 100), word * 40] * 40) as model:
        chat = Chat()
        for number in range(40):
            chat.send(f"question {number}")
    assert max(map(size, model.requests)) <= 4000 * 3
    assert all(request.history[0].text.startswith("question") for request in model.requests)
    assert model.requests[-1].history[-2].text == "question 39"
    assert 1 < len({request.history[0].text for request in model.requests}) < 8


def test_one_turn_that_is_too_long_by_itself_is_clipped(configure, own_tools):
    @tool(public=True)
    def page() -> str:
        """Return a long page."""
        return "y" * 50_000

    configure(LIMITS={"CONTEXT_TOKENS": 4000})
    with scripted_model([call("page")] * 5, "Done.") as model:
        Chat().send("read")
    assert size(model.requests[-1]) <= 4000 * 3
    assert model.requests[-1].history[0].text == "read"
    assert [result.endswith("the rest is missing]") for result in model.results] == [True] * 5


def test_a_provider_with_a_smaller_context_gets_a_shorter_history():
    with scripted_model(*["answer " * 500] * 6, ProviderError("too_long", "context"), "Short.") as model:
        chat = Chat()
        for _ in range(7):
            turn = chat.send("question")
    assert turn.content == "Short."
    assert size(model.requests[-1]) < size(model.requests[-2]) / 2
