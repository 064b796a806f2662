"""The labelled questions, and what an answer to one counts as."""

import re
import tomllib
from pathlib import Path

_DECLINES = re.compile(
    r"no information|keine Information"
    r"|(do not|don.t|cannot|can.t|couldn.t) (know|find|have .{0,30}(information|details))",
    re.IGNORECASE,
)


def read(name):
    return tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text())["questions"]


def verdict(question, answer, cited_urls, site_texts):
    """Judges by patterns, so that a person or a model still has to read the answers.

    A question that the site answers gets `right` or `wrong`. Any other gets `declined`, `quoted` if the
    answer is the site's own text and so only beside the point, or else `invented`.
    """
    if "page" in question:
        cites_page = any(url.endswith(f"/help/{question['page']}/") for url in cited_urls)
        return "right" if cites_page and re.search(question["says"], answer, re.IGNORECASE) else "wrong"
    if _DECLINES.search(answer):
        return "declined"
    words = re.sub(r"\[\d+\]", "", answer).strip()
    is_quoted = all(any(each in text for text in site_texts) for each in words.split("\n\n"))
    return "quoted" if words and is_quoted else "invented"
