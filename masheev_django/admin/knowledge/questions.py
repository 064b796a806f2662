"""Tells questions from small talk, and finds those that ask the same thing."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import chain

from ...words import is_whole_word, words

Subject = frozenset[str]

# The share of their words that two questions must have in common. It keeps "How long does delivery to
# Canada take?" apart from the same question about Mexico.
_ALIKE = 0.65
# These bound the work for one question, however many others share its words.
_WORDS = 80
_GROUPS_PER_WORD = 40
_CANDIDATES = 8

_THANKS = """thanks thank thx ty cheers bye goodbye
    danke dank tschüss merci revoir gracias adiós شكرا 谢谢 再见"""
# Greetings, yes and no, and asking for a person.
_SMALL_TALK = """hi hello hey hiya howdy good morning afternoon evening night ok okay yes yeah yep no nope not
    sure great perfect cool nice fine awesome sorry much very lot so all just now again help helpful need want
    like know question hmm oh lol anyone someone anybody somebody here doing going up talk speak person human
    real agent pls
    hallo guten morgen tag abend moin servus ja nein vielen schön super gut hilfe geht alles klar
    bonjour bonsoir salut oui non beaucoup accord aide ça va
    hola buenos buenas días tardes noches sí muchas vale ayuda tal estás
    مرحبا أهلا السلام عليكم صباح مساء الخير نعم لا جزيلا حالك
    你好 您好 好的 是的 不是 在吗 早上好 谢谢你"""
_ASKS = re.compile(
    r"[?？؟¿吗]|\b(what|when|where|which|who|why|how|(do|does|can|could|is|are) (you|i|we|it|there))\b", re.I
)
_EMAIL = re.compile(r"(?<!\S)[^\s@]+@\S+")


@cache
def _words_of(text: str) -> Subject:
    return frozenset(words(text))


def subject_of(message: str) -> Subject:
    """Returns the words that say what a question is about, or none if the message is not a question."""
    found = frozenset(filter(is_whole_word, words(_EMAIL.sub("", message))[:_WORDS]))
    if found & _words_of(_THANKS) and not _ASKS.search(message):
        return frozenset()
    # Numbers are mostly a visitor's own, such as an order's.
    return frozenset(w for w in found - _words_of(_THANKS) - _words_of(_SMALL_TALK) if not w.isdigit())


def group_subjects(subjects: Iterable[Subject]) -> dict[Subject, Subject]:
    """Maps each subject to the one that leads its group. The commonest lead, so groups do not drift."""
    leaders: dict[Subject, Subject] = {}
    by_word: dict[str, list[Subject]] = defaultdict(list)
    for subject, _ in Counter(subjects).most_common():
        near = Counter(chain.from_iterable(by_word[word] for word in sorted(subject)))
        alike = (other for other, _ in near.most_common(_CANDIDATES) if _are_alike(subject, other))
        leaders[subject] = next(alike, subject)
        if leaders[subject] is subject:
            for word in subject:
                if len(by_word[word]) < _GROUPS_PER_WORD:
                    by_word[word].append(subject)
    return leaders


def _are_alike(one: Subject, other: Subject) -> bool:
    return len(one & other) >= _ALIKE * len(one | other)
