"""Reads what an operator types into a list's search box."""

import re

from django.db.models import Q

from ...text import storable

_MOST_WORDS = 8


def search_words(query: str) -> list[str]:
    """Returns a query's words and "quoted phrases"."""
    found = re.findall(r'["“]([^"”]+)["”]|(\S+)', storable(query))
    return [quoted or bare for quoted, bare in found][:_MOST_WORDS]


def contains(field: str, word: str) -> Q:
    # SQLite's LIKE ignores case only in ASCII.
    return Q((f"{field}__icontains", word)) if word.isascii() else Q((f"{field}__iregex", re.escape(word)))
