"""Finds products by what people type: in any case, in the plural, or a little misspelt."""

import re
from difflib import get_close_matches

from .models import Product

FILLER = {
    *("a", "an", "the", "and", "or", "of", "for", "in", "on", "with"),
    *("some", "any", "all", "product", "item", "anything", "everything"),
}


def words(text):
    """Words and numbers, without their plural endings."""
    found = re.findall(r"[^\W\d_]+|\d+", text[:200].casefold())
    return {re.sub(r"(?<=ss)es$|(?<!s)s$", "", word) or word for word in found}


def matches(wanted, text):
    """How many of the wanted words are in a text. A word may be a little off, but not a number."""
    known = words(text)
    return sum(bool(get_close_matches(word, known, cutoff=1 if word.isdigit() else 0.82)) for word in wanted)


def score(wanted, product):
    """The words that match anywhere, then those that match its name, then its name or keywords."""
    named = f"{product.name} {product.keywords}"
    return [matches(wanted, text) for text in (f"{named} {product.description}", product.name, named)]


def search(query):
    """The products that match the most words, best first. An empty query, or "anything", matches all."""
    wanted = words(query) - FILLER
    if not wanted:
        return list(Product.objects.all()) if words(query) or not query.strip() else []
    scores = {product: score(wanted, product) for product in Product.objects.all()}
    most = max((each[0] for each in scores.values()), default=0)
    found = [product for product in scores if most and scores[product][0] == most]
    return sorted(found, key=scores.get, reverse=True)


def name_words(name):
    """A number in a name may be a quantity, as in "2 mugs"."""
    return {word for word in words(name) - FILLER if not word.isdigit()}


def candidates(name):
    """The products that a name could mean. "Kettle" means the kettle, not whatever else mentions one."""
    wanted = name_words(name)
    found = search(" ".join(wanted)) if wanted else []
    return [product for product in found if score(wanted, product) == score(wanted, found[0])]


def describes(name, product):
    """Whether most of a name fits: an "espresso machine" is not the espresso beans."""
    wanted = name_words(name)
    return 2 * score(wanted, product)[0] > len(wanted)
