"""Small jobs that the model does apart from the chat, where its tools and its wish to please mislead it.

Asked for an answer, a small model gives one whether or not it has read one. But its odds of beginning with a
certain word tell the two apart, so its judgements are read from those.
"""

from collections.abc import Sequence
from typing import NamedTuple

from . import prompt
from .model import Model


class SideTask(NamedTuple):
    task: str
    form: str  # of an input, with a place for each of its values
    examples: Sequence[Sequence[str]]  # each has an input's values, and then its output

    def prompt(self, model: Model, *values: str) -> str:
        examples = [(self.form.format(*given), wanted) for *given, wanted in self.examples]
        return prompt.by_example(model, self.task, examples, self.form.format(*values))

    def odds(self, model: Model, words: Sequence[str], *values: str) -> float:
        """How likely it is that the output begins with one of `words`."""
        likeliest = model.next_token_odds(self.prompt(model, *values))
        return sum(odds for token, odds in likeliest if _begins_one(token, words))


def _begins_one(token: str, words: Sequence[str]) -> bool:
    return len(token or "") > 1 and any(word.startswith(token) for word in words)


ADVICE, CHAT = "Advice", "Chat"
ABOUT_THE_SITE = ("Policy", ADVICE)
SORT = SideTask(
    """Label each message to a company's website with one word.
Policy: asks what is allowed or what happens, or about its rules, fees, services or contact details.
Advice: asks how to use or look after something, or what it is like.
Search: looks for something to buy, or asks its price.
Action: wants something done now, or wants a person.
Account: wants to see the user's own purchases or records.
Chat: greetings, thanks, remarks and general knowledge.""",
    'Message: "{}"\nLabel?',
    [
        ("Thanks, that's all", "Chat"),
        ("Booking 77 was awful, can I be repaid?", "Action"),
        ("Can bookings be repaid?", "Policy"),
        ("got any flights to Oslo?", "Search"),
        ("Have I flown with you?", "Account"),
        ("I booked last spring. Too late to change my seat?", "Policy"),
        ("Do you offer a lounge?", "Policy"),
        ("how do i recline the seat", "Advice"),
        ("Who wrote Hamlet?", "Chat"),
        ("Where has my suitcase got to?", "Account"),
        ("lost my boarding pass, will you still let me fly", "Policy"),
        ("Two tickets for me, then", "Action"),
        ("I'm late, is there a fast lane?", "Policy"),
        ("whats your postal address", "Policy"),
        ("Does the seat squeak?", "Advice"),
        ("A window seat should go on my ticket as well", "Action"),
        ("My bag came back torn. What now?", "Policy"),
    ],
)

ON_PAGE = 'I am looking at "{}".'
RESTATE = SideTask(
    "Rewrite the message so that it can be understood without the one before it. Do not answer it.",
    "Before: {}\nMessage: {}",
    [
        ("How do I book a seat?", "And a meal?", "How do I book a meal?"),
        ("Cancel booking 77", "Can I bring a dog?", "Can I bring a dog?"),
        ("Is there a lounge?", "is it open at night", "Is the lounge open at night?"),
        (
            ON_PAGE.format("Night Flight - Acme Air"),
            "has this one got beds?",
            "Has the Night Flight got beds?",
        ),
        (ON_PAGE.format("Acme Air"), "Do you take cash?", "Do you take cash?"),
    ],
)

KEYWORDS = SideTask(
    "Give keywords for finding the answer on the company's help pages: "
    "formal English synonyms, with abbreviations spelled out.",
    "Question: {}",
    [
        ("can i bring my pup", "pets, dogs, animals allowed"),
        ("got wifi?", "internet, wireless connection"),
        ("do u take btc", "payment methods accepted, Bitcoin"),
        ("I got the wrong one, can I get another instead?", "exchange, replacement"),
        ("¿Hasta qué hora abren?", "opening hours, closing time"),
    ],
)

WANTS_A_PERSON = SideTask(
    "Does the customer ask to talk to a human member of staff, or accept that offer? Write Yes or No.",
    "Assistant: {}\nCustomer: {}",
    [
        ("Hello!", "get me an agent", "Yes"),
        ("Hello!", "My bag is missing, can you check?", "No"),
        ("Shall I pass you to a person?", "ok", "Yes"),
        ("It costs 90 euros.", "I need to talk it over with my boss", "No"),
        ("It costs 90 euros.", "Quiero hablar con alguien", "Yes"),
        ("Shall I pass you to a person?", "not now", "No"),
    ],
)

UNKNOWN = "Unknown"
_EUROPE, _NO_TRANSFER = "We fly only within Europe.", "We do not transfer tickets."
_NO_PASS, _SEATS = "You do not need a printed pass.", "Every seat reclines and has a socket."
# Asked to answer, the model would take a "no" that it has read for something that it does not know.
READ = SideTask(
    "Copy the sentence of the text that answers the question, even if the answer is no. "
    f'If none does, write "{UNKNOWN}".',
    "Text: {}\nQuestion: {}",
    [
        ("Bags: One cabin bag is included in every fare.", "Can I take my dog on board?", UNKNOWN),
        (f"Routes: {_EUROPE}", "any flights to Tokyo?", _EUROPE),
        ("Bags: Hold bags cost 30 euros each.", "How heavy may a hold bag be?", UNKNOWN),
        (f"Tickets: {_NO_TRANSFER}", "Could my sister use my booking instead?", _NO_TRANSFER),
        (f"Seats: {_SEATS}", "My seat was broken, do I get money back?", UNKNOWN),
        (f"Check-in: It is free. {_NO_PASS}", "I lost the paper, will you still let me on?", _NO_PASS),
        (f"Seats: {_SEATS}", "Can I charge my laptop?", _SEATS),
        (f"Seats: {_SEATS}", "Are the seats leather?", UNKNOWN),
    ],
)

_NOT_KNOWN = ("Sorry, I have no information on that.", "Shall I pass you to a person?")
_NOT_KNOWN_IN_SPANISH = ("Lo siento, no tengo información sobre eso.", "¿Le paso con una persona?")


def apology(*, offer_person: bool) -> SideTask:
    """Says in the visitor's language that nothing answers. In the chat, that would come with a guess."""
    english, spanish = (" ".join(said[: 1 + offer_person]) for said in (_NOT_KNOWN, _NOT_KNOWN_IN_SPANISH))
    return SideTask(
        f'Write this in the language of the user\'s message, and nothing else: "{english}"',
        "{}",
        [("Is there wifi?", english), ("¿Tienen sala VIP?", spanish), ("can i bring skis", english)],
    )
