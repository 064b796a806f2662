"""An answer with a source, for the tests of each client."""

from .model_server import say

SOURCE = {"number": 1, "title": "Returns", "url": "https://shop.example/returns/"}
TEXT = "Thirty days [1]."


def cited_answer(**more):
    return say(TEXT, sources={SOURCE["url"]: SOURCE["title"]}, **more)
