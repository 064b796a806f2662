"""What the local provider does with a question about the site. The model's judgements are scripted."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from masheev_django import Chat, engine
from masheev_django.conf import ModelConfig
from masheev_django.models import Inbox
from masheev_django.providers import Usage, local
from masheev_django.providers.local import grammar, side_tasks
from masheev_django.providers.local.model import Completion
from masheev_django.providers.local.prompt import ARGUMENTS_OPEN, NAME_OPENS, REPLY, REPLY_OPENS

from .conftest import HELP, declare

pytestmark = pytest.mark.django_db

OWN_WORDS = "My own words."
SORRY = "Sorry, I have no information on that."
STOCK = {"name": "stock", "description": "Look stock up.", "readOnly": True}


class ScriptedModel:
    """Makes its `calls` where the grammar allows, and otherwise speaks as soon as it may."""

    max_tokens, can_think, defused = 8192, False, str

    def __init__(self):
        self.queue = ThreadPoolExecutor(1)
        self.about_the_site, self.restated, self.keywords = 0.9, "", "nothing"
        self.restating, self.wants_a_person, self.small_talk = "", 1, 0
        self.doubts = {}  # by some words of a text. Any other text does not answer.
        self.calls, self.chats, self.read = [], [], []

    def next_token_odds(self, prompt):
        if side_tasks.SORT.task in prompt:
            return [("Policy", self.about_the_site), ("Chat", self.small_talk)]
        if side_tasks.WANTS_A_PERSON.task in prompt:
            return [("Yes", self.wants_a_person)]
        self.read.append(text := prompt.rpartition("Text: ")[2])
        return [("Unknown", next((doubt for words, doubt in self.doubts.items() if words in text), 0.99))]

    def complete(self, prompt, rules, max_tokens, progress):
        if side_tasks.RESTATE.task in prompt:
            text, self.restating = self.restated, prompt
        elif side_tasks.KEYWORDS.task in prompt:
            text = self.keywords
        elif rules == grammar.THOUGHT:
            text = " wants to see stock, but I cannot.\n"
        elif rules == grammar.NUMBER_LIST:
            text = "[]"
        elif SORRY in prompt and "Write this" in prompt:
            text = prompt.split('"')[1]
        else:
            self.chats.append(prompt)
            text = self._in_chat(rules) if prompt.endswith(NAME_OPENS) else OWN_WORDS
        progress(text)
        return Completion(text, Usage(1, 1), cut=False)

    def _in_chat(self, rules):
        if self.calls and f'"{self.calls[0][0]}' in rules:
            name, arguments = self.calls.pop(0)
            return f"{name}{ARGUMENTS_OPEN}{json.dumps(arguments)}}}"
        return f'{REPLY_OPENS}"{OWN_WORDS}"}}}}' if json.dumps(REPLY_OPENS) in rules else REPLY

    def count(self, text):
        return len(text) // 4

    def tidy(self, prompt, *, mid_turn):
        pass


@pytest.fixture
def model(monkeypatch):
    model = ScriptedModel()
    monkeypatch.setattr(local, "download", str)
    monkeypatch.setattr(local, "load", lambda folder: model)
    engine.test_providers.append(provider := local.LocalProvider(ModelConfig(provider="local")))
    yield model
    engine.test_providers.remove(provider)
    model.queue.shutdown()


def test_the_part_that_answers_best_is_quoted_and_cited(model):
    declare({"ireland": ("Ireland", "# Cost\n\nParcels are all free.\n\n# Time\n\nParcels take a week.")})
    model.doubts = {"free": 0.8, "a week": 0.1}
    turn = Chat().send("Parcels?")
    assert turn.content == "Parcels take a week. [1]"
    assert [source.url for source in turn.sources] == ["/help/ireland/"]


def test_every_section_of_the_document_that_may_answer_is_quoted(model):
    declare({"ireland": ("Ireland", "# Cost\n\nParcels are all free.\n\n# Time\n\nParcels take a week.")})
    model.doubts = {"free": 0.3, "a week": 0.1}
    answer = Chat().send("Parcels?").content
    assert "Parcels are all free." in answer and "Parcels take a week." in answer


def test_a_question_that_finds_nothing_is_searched_for_again_in_other_words(model):
    declare({"cards": "We accept American Express."})
    model.keywords, model.doubts = "American Express", {"We accept": 0}
    chat = Chat(tools=[STOCK])
    turn = chat.send("amex?")
    assert (turn.content, turn.sources[0].url) == ("We accept American Express. [1]", "/help/cards/")
    model.about_the_site = 0
    chat.send("Thanks")
    assert not any("search_knowledge" in prompt for prompt in model.chats)


@pytest.mark.parametrize(("doubted", "answer"), [("lamps lamps", "lamps lamps lamps [1]"), ("bulbs", SORRY)])
def test_only_the_best_match_is_quoted_on_weak_evidence(model, doubted, answer):
    declare({"a": "lamps lamps lamps", "b": "lamps and bulbs"})
    model.doubts = {doubted: 0.3}
    assert Chat().send("lamps?").content == answer


def test_a_question_is_read_with_the_title_of_its_page(model):
    declare()
    Inbox.objects.update(page_context=True)
    model.restated = "Is the Brass Lamp delivered to Portugal?"
    Chat().send("Is it delivered to Portugal?", page={"url": "/lamp/", "title": "Brass Lamp"})
    assert 'I am looking at "Brass Lamp"' in model.restating and model.restated in model.read[0]


@pytest.mark.parametrize("is_wanted", [True, False])
def test_a_chat_is_handed_over_only_if_the_visitor_wants_that(model, is_wanted):
    Inbox.objects.update(handoff_allowed=True)
    model.about_the_site, model.wants_a_person, model.calls = 0, is_wanted, [("ask_for_a_person", {})]
    assert bool(Chat(tools=[STOCK]).send("I will ask someone").tools) == is_wanted


def test_a_model_that_can_think_says_what_is_wanted_before_it_chooses(model):
    model.about_the_site, model.can_think = 0, True
    assert Chat(tools=[STOCK]).send("Lamps").content == OWN_WORDS
    assert model.chats[0].endswith(f"<think>\nThe user wants to see stock.\n</think>\n{NAME_OPENS}")


@pytest.mark.parametrize(
    ("small_talk", "doubts", "answer"),
    [(0, {"Portugal": 0}, f"{HELP['shipping'][1]} [1]"), (0, {}, SORRY), (0.9, {}, OWN_WORDS)],
)
def test_a_question_that_no_tool_takes_gets_no_guess_unless_it_is_small_talk(
    model, small_talk, doubts, answer
):
    declare()
    model.about_the_site, model.small_talk, model.doubts = 0.1, small_talk, doubts
    assert Chat(tools=[STOCK]).send("Could you deliver to my office?").content == answer


def test_a_mere_question_changes_nothing(model):
    model.calls = [("stock", {})]
    turn = Chat(tools=[STOCK | {"readOnly": False}]).send("Do you engrave lamps?")
    assert (turn.content, turn.tools) == (SORRY, [])


def test_a_table_is_cited_below_its_last_row(model):
    table = "| to | parcels take |\n|---|---|\n| Ireland | 4 days |"
    declare({"times": table})
    model.doubts = {"Ireland": 0}
    assert Chat().send("Parcels to Ireland?").content == f"{table}\n\n[1]"


def test_a_follow_up_is_read_in_words_that_stand_alone(model):
    declare()
    model.doubts, model.restated = {"Portugal": 0}, "Do you deliver to Portugal?"
    chat = Chat()
    chat.send("Do you deliver to Ireland?")
    assert chat.send("And Portugal?").content == f"{HELP['shipping'][1]} [1]"
    assert "Question: Do you deliver to Portugal?" in model.read[-1]


@pytest.mark.parametrize("has_sources", [True, False])
@pytest.mark.parametrize("handoff_allowed", [True, False])
def test_what_nothing_answers_gets_an_apology_and_no_handoff(model, has_sources, handoff_allowed):
    if has_sources:
        declare()
    Inbox.objects.update(handoff_allowed=handoff_allowed)
    model.calls = [("ask_for_a_person", {})]
    turn = Chat().send("Do you deliver on Sundays?")
    assert turn.content == SORRY + " Shall I pass you to a person?" * handoff_allowed
    assert not turn.sources and [tool.name for tool in turn.tools] == ["search_knowledge"] * has_sources


def test_what_the_instructions_say_is_put_in_the_models_own_words(model):
    Inbox.objects.update(instructions="We close at six.")
    model.doubts = {"close at six": 0.01}
    assert Chat().send("When do you close?").content == OWN_WORDS


@pytest.mark.parametrize(
    ("tool", "result", "answer"),
    [
        (STOCK, {"success": True, "data": "It is brass."}, OWN_WORDS),
        (STOCK, {"success": True, "data": "It costs $5."}, SORRY),
        (STOCK, {"success": False, "error": "Down."}, OWN_WORDS),
        (STOCK | {"readOnly": False}, {"success": True, "data": "Reserved."}, OWN_WORDS),
    ],
    ids=["answers", "does not answer", "failed", "changed something"],
)
def test_a_result_is_reported_unless_it_is_a_lookup_that_does_not_answer(model, tool, result, answer):
    model.about_the_site, model.calls, model.doubts = 0.5, [("stock", {})], {"brass": 0.1}
    chat = Chat(tools=[tool])
    chat.send("What is the lamp made of?")
    assert chat.resume(result).content == answer


@pytest.mark.parametrize(("odds", "said"), [(0.4, "Do you deliver lamps?"), (0.9, "Did you deliver 4411?")])
def test_a_message_that_may_be_a_tools_goes_to_the_tools_before_the_passages(model, odds, said):
    declare()
    model.about_the_site, model.calls, model.doubts = odds, [("stock", {})], {"Portugal": 0}
    chat = Chat(tools=[STOCK])
    assert chat.send(said).pending_action
    assert chat.resume({"success": True, "data": "Nothing."}).content == f"{HELP['shipping'][1]} [1]"


def test_a_lookup_with_an_invented_id_leads_to_an_apology(model):
    model.calls = [("stock", {"item_id": "x9"})]
    turn = Chat(tools=[STOCK]).send("Which courier do you use?")
    assert (turn.content, turn.tools) == (SORRY, [])


def test_a_request_that_was_taken_for_a_question_still_gets_asked_about_a_doubtful_argument(model):
    declare()
    model.calls, model.doubts = [("stock", {"amount": 15})], {"45 days": 0}
    assert Chat(tools=[STOCK]).send("Can I get a refund for 4411?").content == OWN_WORDS


def test_a_passage_that_answers_is_preferred_to_asking_for_an_invented_id(model):
    declare()
    model.about_the_site, model.calls, model.doubts = 0.5, [("stock", {"order_id": 12345})], {"Portugal": 0}
    assert Chat(tools=[STOCK]).send("Do you deliver?").content == f"{HELP['shipping'][1]} [1]"


def test_other_messages_reach_the_chat_without_passages_or_the_search(model):
    declare()
    model.about_the_site = 0.1
    assert Chat().send("Thanks for the refund").content == OWN_WORDS
    [chat] = model.chats
    assert "45 days" not in chat and "search_knowledge" not in chat and not model.read


def test_a_tool_that_takes_the_searchs_name_is_offered(model):
    declare()
    model.calls = [("search_knowledge", {})]
    turn = Chat(tools=[STOCK | {"name": "search_knowledge"}]).send("Any lamps?")
    assert turn.pending_action


def test_a_typed_answer_is_written_with_the_passages_in_view(model):
    declare()
    Chat().send("Can I get a refund?", response_schema={"type": "string"})
    assert "45 days" in model.chats[0] and not model.read
