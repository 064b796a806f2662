"""Finds products by what people type: in any case, in the plural, or a little misspelt."""

import re
from difflib import get_close_matches

from .models import Product

FILLER = {
    "a",
    "an",
    "the",
    "and",
    "of",
    "for",
    "some",
    "any",
    "all",
    "product",
    "item",
    "anything",
    "everything",
}


def words(text):
    found = re.findall(r"[^\W\d_]+", text[:200].casefold())
    return {re.sub(r"(?<=ss)es$|(?<!s)s$", "", word) for word in found} - FILLER


def matches(wanted, text):
    return sum(bool(get_close_matches(word, words(text), cutoff=0.82)) for word in wanted)


def search(query):
    """The products that match the most words, those that match by name first. No words match everything."""
    wanted = words(query)
    scores = {p: matches(wanted, f"{p.name} {p.keywords}") for p in Product.objects.all()}
    best = max(scores.values(), default=0)
    found = [product for product, score in scores.items() if score == best and (score or not wanted)]
    return sorted(found, key=lambda product: -matches(wanted, product.name))


def candidates(name):
    """The products that a name could mean. "Kettle" means the kettle, not whatever else mentions one."""
    wanted, found = words(name), search(name)
    return [product for product in found if matches(wanted, product.name) == matches(wanted, found[0].name)]


def describes(name, product):
    """Whether most of a name fits: an "espresso machine" is not the espresso beans."""
    wanted = words(name)
    return 2 * matches(wanted, f"{product.name} {product.keywords} {product.description}") > len(wanted)
