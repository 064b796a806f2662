"""Cuts text in any script into the words that are searched."""

import re
import threading
import unicodedata
from functools import lru_cache

import Stemmer

_LONGEST = 30
_MOST_CHARS = 100_000  # whose words fit PostgreSQL's megabyte for one indexed value
_START = 5  # letters that related words share in most languages: "Versand" and "Versandkosten"

# These scripts put no spaces between words: Thai, Lao, Myanmar, Khmer, kana and Chinese. Korean joins
# particles to its words.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
)
_INDIC = "\u0900-\u0963\u0966-\u0dff"  # whose vowel signs are not letters to `\w`
_WORD = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]|[{_INDIC}])+)")
_ASCII_WORD = re.compile("[a-z0-9]+")
_NUMBER = re.compile("[0-9]{3,}")
# Arabic's and Hebrew's optional vowels, Arabic's stretching, soft hyphens, joiners, and marks that are
# part of no letter, such as Russian's stress and the dot of "İ".
_OPTIONAL = re.compile("[\u064b-\u065f\u0670\u0640\u0591-\u05bd\u05c1\u05c2\u00ad\u200c\u200d\u0300-\u036f]")
_ACCENTS = re.compile("[\u0300-\u036f]")
_OTHER_DIGIT = re.compile(r"[^\D0-9]")
# Unicode does not take these for a letter with an accent.
_LATIN_LETTERS = str.maketrans({"ı": "i", "ł": "l", "ø": "o", "đ": "d", "æ": "ae", "œ": "oe"})
_PERSIAN_LETTERS = str.maketrans("کی", "كي")  # which Arabic keyboards lack
_ARABIC_LETTERS = str.maketrans("أإآٱىة", "اااايه")
_HEBREW_PARTICLE = re.compile("^ו?[הבלמשכ]?(?=...)")  # "and", "the", "in" and so on, or the word's own start
_ARABIC_ARTICLE = re.compile("^(?:[وف]?[بك]?ال|[وف]?لل)(?=...)")
_UMLAUT_SPELLING = re.compile("(?<=[aou])(?<!qu)e")

# Words that say nothing of a question's subject. None of them is a common noun in another of the languages.
_STOP_WORDS = frozenset(
    """a about am an and any are as at be been but by can could d did do does for from had has have he her
    him his how i if in into is it its ll m me my of on or our please re s she should so t tell than that
    the their them then there these they this those to us ve was we were what when where which who why will
    with would you your
    aber auch auf aus bei bitte das dass dem den der des die du ein eine einem einen einer es für gibt habe
    haben ich ihr ihre im ist kann können mein meine mich mir mit oder sie sind und von wann warum welche
    wer wie wir wird wo zu zum zur
    à au aux avec ce cette dans de en est et il je l la le les ma mes mon nous ou où pour puis qu que quel
    quelle quels qui sur un une vos votre vous
    al como cómo con cuál del el las lo los mi para por puedo qué se su sus una y
    أن أنا أين إلى ان الى التي الذي على عن في كم كيف ما ماذا متى مع من هذا هذه هل هو هي و يمكنني
    的 了 吗 呢 是 我 你 您 们 在 有 么 什 怎 什么 怎么 你们 我们 可以 请问""".split()  # noqa: SIM905
)

_stemmers = threading.local()  # a stemmer must not be shared between threads


def words(text: str) -> list[str]:
    """Returns a text's words in order, in the forms that a question and its answer are likely to share."""
    found: list[str] = []
    for unspaced, word in _runs(text):
        if unspaced:
            singles = [character for character in unspaced if character >= "\u3400"]  # many are words
            found += (each for each in (*_pairs(unspaced), *singles) if each not in _STOP_WORDS)
        elif word not in _STOP_WORDS:
            found += _forms(word[:_LONGEST])
    return found


def every_word(text: str) -> str:
    """Returns all of a text's words, so that each of `phrases_of(a part of it)` is in the result.

    Neighbours have one space between them. The parts of words follow, with two, so that they form no phrase.
    """
    in_order: list[str] = []
    parts: list[str] = []
    for unspaced, word in _runs(text[:_MOST_CHARS]):
        if unspaced:
            in_order += _pairs(unspaced) or unspaced
            parts += unspaced
        else:
            whole, others = _whole_and_parts(word[:_LONGEST])
            in_order.append(whole)
            parts += others
    return f" {'  '.join([' '.join(in_order), *dict.fromkeys(parts)])} " if in_order else ""


def phrases_of(text: str) -> list[list[str]]:
    """Returns the words to look for in `every_word`, in runs that must stand together."""
    phrases: list[list[str]] = [[]]
    for unspaced, word in _runs(text):
        if unspaced:
            phrases += [_pairs(unspaced) or [unspaced], []]
        else:
            phrases[-1].append(_whole_and_parts(word[:_LONGEST])[0])
    return [phrase for phrase in phrases if phrase]


def is_whole_word(word: str) -> bool:
    """Tells a word from a word's start or a single character, which are weaker evidence."""
    return not word.endswith("ǀ") and (len(word) > 1 or word.isdigit())


def _runs(text: str) -> list[tuple[str, str]]:
    """Returns each run of an unspaced script as `(run, "")`, and each other word as `("", word)`."""
    if text.isascii():
        return [("", word) for word in _ASCII_WORD.findall(text.lower())]
    text = _OPTIONAL.sub("", unicodedata.normalize("NFKC", text).casefold())
    return _WORD.findall(_OTHER_DIGIT.sub(lambda digit: str(int(digit[0])), text))


def _pairs(run: str) -> list[str]:
    return [run[at : at + 2] for at in range(len(run) - 1)]


@lru_cache(maxsize=20_000)
def _whole_and_parts(word: str) -> tuple[str, tuple[str, ...]]:
    """A part is a Hebrew word without its particle, or the number in "ORD1042"."""
    whole, *others = _forms(word)
    if word.isalpha():
        folded = _UMLAUT_SPELLING.sub("", whole) if len(whole) >= _START else whole
        return folded, tuple(filter(is_whole_word, others))
    return whole, tuple(number for number in _NUMBER.findall(word) if number != whole)


@lru_cache(maxsize=20_000)
def _forms(word: str) -> tuple[str, ...]:
    if "\u0600" <= word[0] <= "\u06ff":
        word = _ARABIC_ARTICLE.sub("", word.translate(_PERSIAN_LETTERS))
        return (_stem("arabic", word).translate(_ARABIC_LETTERS) or word,)
    if "\u05d0" <= word[0] <= "\u05ea":
        return tuple(dict.fromkeys((word, _HEBREW_PARTICLE.sub("", word))))
    if "\u0400" <= word[0] <= "\u04ff":
        return (_stem("russian", word),)
    if not word.isascii():
        plain = _ACCENTS.sub("", unicodedata.normalize("NFD", word)).translate(_LATIN_LETTERS)
        word = unicodedata.normalize("NFC", plain)[:_LONGEST]
    start = _UMLAUT_SPELLING.sub("", word)
    if len(start) < _START or not word.isalpha():
        return (_stem("english", word),)
    return _stem("english", word), f"{start[:_START]}ǀ"  # a letter to both databases, and to no word's end


def _stem(language: str, word: str) -> str:
    if not hasattr(_stemmers, language):
        setattr(_stemmers, language, Stemmer.Stemmer(language, 0))
    return str(getattr(_stemmers, language).stemWord(word)) or word
