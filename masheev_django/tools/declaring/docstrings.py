"""Splits a docstring into a tool's description and its parameters' notes, and loses none of the rest."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from ..schemas.subschemas import Schema

_PARAMETERS_HEADING = re.compile(r"(keyword |other )?(args|arguments|params|parameters):?", re.IGNORECASE)
_ANY_SECTION = re.compile(r"^(?:[A-Z][A-Za-z ]{2,20}(?::$|\n-{3,})|[:@]\w+[^:\n]*:)", re.MULTILINE)
_UNDERLINE = re.compile(r"-{3,}")
_GOOGLE_ENTRY = re.compile(r"(?:[-*] )?`?(?P<names>\w+)`?\s*(\(.*?\))?\s*:(?P<note>.*)")
_NUMPY_ENTRY = re.compile(r"(?P<names>\w+(, *\w+)*)(\s*:.*)?(?P<note>)")
_SPHINX_ENTRY = re.compile(
    r"[:@](param|parameter|arg|argument|key|keyword)\s+([^:]*\s)?(?P<names>\w+)\s*:(?P<note>.*)"
)
_SPHINX_TYPE = re.compile(r"[:@]type\s+(?P<names>\w+)\s*:.*")


@dataclass(frozen=True, slots=True)
class Docstring:
    """A tool's description and its parameters' notes."""

    description: str
    summary: str  # the text before the first section
    notes: dict[str, str]  # by parameter

    def describe_parameters(self, schema: Schema) -> None:
        """Adds each note to its parameter's description in the schema."""
        for name, part in schema["properties"].items():
            note, declared = self.notes.get(name, ""), part.get("description", "")
            if note not in declared:
                part["description"] = f"{declared}\n{note}".lstrip()


def read_docstring(text: str, names: Collection[str]) -> Docstring:
    """Takes out the entries for these parameters, in Google, NumPy or Sphinx style. All else describes."""
    lines, index = text.splitlines(), 0
    kept: list[str] = []
    notes: dict[str, str] = {}
    entry_form, heading_indent = None, 0  # of the parameters section that we are in
    while index < len(lines):
        line = lines[index].strip()
        is_underlined = bool(_UNDERLINE.fullmatch("".join(lines[index + 1 : index + 2]).strip()))
        if _PARAMETERS_HEADING.fullmatch(line) and (is_underlined or line.endswith(":")):
            entry_form, heading_indent = (
                _NUMPY_ENTRY if is_underlined else _GOOGLE_ENTRY,
                _indent(lines[index]),
            )
            index += 1 + is_underlined
            continue
        entry = _SPHINX_TYPE.fullmatch(line) or _SPHINX_ENTRY.fullmatch(line)
        entry = entry or (entry_form.fullmatch(line) if entry_form else None)
        named = re.findall(r"\w+", entry["names"]) if entry else []
        if entry and all(name in names for name in named):
            end = _end_of_entry(lines, index)
            if entry.re is not _SPHINX_TYPE:
                note = " ".join(" ".join([entry["note"], *lines[index + 1 : end]]).split())
                notes |= {name: f"{notes.get(name, '')} {note}".strip() for name in named}
            index = end
            continue
        is_outdented = bool(line) and _indent(lines[index]) <= heading_indent
        if is_underlined or (entry_form is _GOOGLE_ENTRY and is_outdented):
            entry_form = None
        kept.append(lines[index].rstrip())
        index += 1
    summary = _ANY_SECTION.split(text, maxsplit=1)[0].strip()
    return Docstring(re.sub(r"\n{3,}", "\n\n", "\n".join(kept)).strip(), summary, notes)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _end_of_entry(lines: list[str], start: int) -> int:
    """Returns the index after an entry's last continuation line."""
    end = start + 1
    for index in range(end, len(lines)):
        if lines[index].strip():
            if _indent(lines[index]) <= _indent(lines[start]):
                break
            end = index + 1
    return end
