"""Reads the project's Markdown."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [str(path.relative_to(ROOT)) for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])]


def text_of(page):
    return (ROOT / page).read_text()


def blocks(page, language="python"):
    return re.findall(rf"^```{language}\n(.*?)^```", text_of(page), re.M | re.S)
