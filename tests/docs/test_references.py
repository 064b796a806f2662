"""Links lead somewhere, and the reference tables keep up with the code."""

import re
from inspect import signature

import pytest

from masheev_django import signals, view_tool
from masheev_django.conf import Config, Limits, ModelConfig, Prices, Threads
from masheev_django.tools.declaring.options import Options

from .pages import PAGES, ROOT, text_of


def prose(path):
    return re.sub(r"^```.*?^```", "", path.read_text(), flags=re.M | re.S)


def links(page):
    targets = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(ROOT / page)))
    return [target for target in targets if "://" not in target]


def anchors(path):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.+)", prose(path), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def resolves(page, target):
    name, _, anchor = target.partition("#")
    path = (ROOT / page).parent / name if name else ROOT / page
    return path.exists() and (not anchor or anchor in anchors(path))


@pytest.mark.parametrize("page", PAGES)
def test_every_link_anchor_and_image_resolves(page):
    assert [target for target in links(page) if not resolves(page, target)] == []


def test_the_readme_lists_every_page():
    assert {page for page in PAGES if page.startswith("docs/")} <= set(links("README.md"))


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("settings.md", [name.upper() for name in Config.model_fields]),
        ("models.md", [name.upper() for name in (*ModelConfig.model_fields, *Prices.model_fields)]),
        ("tools.md", list(Options.__annotations__)),
        ("views-as-tools.md", [*signature(view_tool).parameters][1:-1]),
        ("settings.md", re.findall(r'id="masheev\.(\w+)"', text_of("masheev_django/checks.py"))),
        ("approvals.md", [name for name in vars(signals) if name[0].islower()]),
    ],
)
def test_every_setting_option_check_and_signal_is_documented(page, names):
    assert names
    assert [name for name in names if f"`{name}`" not in text_of(f"docs/{page}")] == []


@pytest.mark.parametrize("section", [Limits, Threads])
def test_a_sections_table_has_every_setting_with_its_default(section):
    text = text_of("docs/settings.md").partition(f"\n## {section.__name__}\n")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| `(\w+)` \| ([\d,.]+) \|", text, re.M)
    documented = {name.lower(): float(default.replace(",", "")) for name, default in rows}
    assert documented == section().model_dump()
