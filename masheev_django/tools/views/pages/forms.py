"""Reads a page's forms as a browser does: which controls each has, and what it would submit untouched."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

_PARTS = "form, input, select, textarea, button"
_END_MARK = "data-masheev-form-end"
_UNSENT = ":disabled, fieldset[disabled] *, noscript *, datalist *"
_ROW_NAME = re.compile(r"(.+)-(\d{1,6})-([^-]+)")
# Django marks a bound form's errors so, and Bootstrap's renderers do.
ERRORS = "[aria-invalid=true], .errorlist:not(:empty), .is-invalid"


class Option(NamedTuple):
    value: str
    label: str
    selected: bool
    disabled: bool


class RowName(NamedTuple):
    """The parts of a formset control's name, such as `form-0-quantity`."""

    prefix: str
    position: int
    field: str


@dataclass(slots=True)
class Control:
    """One input, select or textarea, or the radio buttons or checkboxes that share a name."""

    name: str
    kind: str  # an input's type, "select" or "textarea"
    values: list[str]
    node: LexborNode
    options: list[Option] = field(default_factory=list)

    @property
    def takes_several(self) -> bool:
        return self.kind == "checkbox" or "multiple" in self.node.attributes

    @property
    def is_tick(self) -> bool:
        return self.kind == "checkbox" and len(self.options) == 1

    @property
    def label(self) -> str:
        return "" if self.kind in ("radio", "checkbox") and not self.is_tick else _label_of(self.node)


class Button(NamedTuple):
    name: str
    value: str
    text: str
    action: str  # where it submits to; "" for the page itself
    posts: bool

    @property
    def caption(self) -> str:
        return self.text or self.name

    def is_called(self, name: str) -> bool:
        return name in (self.name, self.value, f"{self.name}={self.value}", self.text)


@dataclass(slots=True)
class Form:
    """A form as it was rendered."""

    node: LexborNode
    controls: list[Control]
    buttons: list[Button]  # never empty: a form without one is sent by Enter, or by a script

    @property
    def action(self) -> str:
        return _button(self.node, None).action

    @property
    def has_errors(self) -> bool:
        return self.node.css_first(ERRORS) is not None


def read_forms(tree: LexborHTMLParser, html: str) -> list[Form]:
    """Returns the forms of a page, given as both its tree and its text."""
    parts = tree.css(_PARTS)
    forms = {node.mem_id: Form(node, [], []) for node in parts if node.tag == "form"}
    unsent = {node.mem_id for node in tree.css(_UNSENT)}
    for node, owner in _owners(parts, html):
        if owner and node.mem_id not in unsent:
            _add(forms[owner.mem_id], node)
    for form in forms.values():
        form.buttons = form.buttons or [_button(form.node, None)]
    return list(forms.values())


def options_of(select: LexborNode) -> list[Option]:
    """Lists a select's options, with those that it starts with marked as selected."""
    options = []
    for node in select.css("option"):
        attributes, label = node.attributes, " ".join(node.text().split())
        disabled = "disabled" in attributes or bool(node.parent and "disabled" in node.parent.attributes)
        value = attributes.get("value", label) or ""
        options.append(Option(value, label, "selected" in attributes, disabled))
    if "multiple" in select.attributes:
        return options
    marked = [index for index, option in enumerate(options) if option.selected][-1:]
    if not marked and select.attributes.get("size", "1") in ("1", "0", "", None):
        marked = [index for index, option in enumerate(options) if not option.disabled][:1]
    return [option._replace(selected=index in marked) for index, option in enumerate(options)]


def css_escaped(text: str) -> str:
    """Escapes text for a quoted string in a selector."""
    return "".join(char if char.isalnum() else f"\\{ord(char):x} " for char in text)


def split_row_name(name: str) -> RowName | None:
    found = _ROW_NAME.fullmatch(name)
    return RowName(found[1], int(found[2]), found[3]) if found else None


def row_keys(inputs: Iterable[LexborNode]) -> dict[tuple[str, int], str]:
    """Returns the hidden id of each formset row that has one, by its prefix and position."""
    named = ((split_row_name(node.attributes.get("name") or ""), node.attributes) for node in inputs)
    return {row[:2]: key for row, rest in named if row and row.field == "id" and (key := rest.get("value"))}


def _owners(parts: list[LexborNode], html: str) -> Iterator[tuple[LexborNode, LexborNode | None]]:
    """Pairs each control with its form."""
    by_id = {node.id: node for node in reversed(parts) if node.tag == "form" and node.id}
    open_forms: list[LexborNode | None] | None = None
    for index, node in enumerate(parts):
        if node.tag == "form":
            continue
        if "form" in node.attributes:
            yield node, by_id.get(node.attributes["form"] or "")
        elif owner := _ancestor(node, "form"):
            yield node, owner
        else:
            open_forms = open_forms or _open_forms(parts, html)
            yield node, open_forms[index]


def _open_forms(parts: list[LexborNode], html: str) -> list[LexborNode | None]:
    """Returns, for each part, the form whose end tag was still to come.

    A stray `</div>` or a table can close a form's element early. A browser still gives it the controls up to
    `</form>`, but the tree does not record where that was, so a marked copy is parsed.
    """
    marked = re.sub(r"(?i)(?=</form\s*>)", f"<input type=hidden {_END_MARK}>", html)
    found: list[LexborNode | None] = []
    current = None
    for node in LexborHTMLParser(marked).css(_PARTS):
        if _END_MARK in node.attributes:
            current = None
        elif len(found) < len(parts):
            current = parts[len(found)] if parts[len(found)].tag == "form" else current
            found.append(current)
    return found + [None] * (len(parts) - len(found))


def _add(form: Form, node: LexborNode) -> None:
    attributes = node.attributes
    name, value = attributes.get("name") or "", attributes.get("value") or ""
    kind = (attributes.get("type") or ("submit" if node.tag == "button" else "text")).lower()
    if kind in ("submit", "image"):
        form.buttons.append(_button(form.node, node))
    elif not name or kind in ("button", "reset", "file"):
        return
    elif node.tag == "select":
        options = options_of(node)
        chosen = [option.value for option in options if option.selected and not option.disabled]
        form.controls.append(Control(name, "select", chosen, node, options))
    elif node.tag == "textarea":
        form.controls.append(Control(name, "textarea", [node.text()], node))
    elif kind in ("radio", "checkbox"):
        group = next((each for each in form.controls if (each.name, each.kind) == (name, kind)), None)
        if group is None:
            form.controls.append(group := Control(name, kind, [], node))
        value = value if "value" in attributes else "on"
        group.options.append(Option(value, _label_of(node), "checked" in attributes, False))
        if "checked" in attributes:
            group.values = [*group.values, value] if kind == "checkbox" else [value]
    else:
        form.controls.append(Control(name, kind, [value], node))


def _button(form: LexborNode, node: LexborNode | None) -> Button:
    own, shared = node.attributes if node else {}, form.attributes
    scripted = own.get("hx-post") or shared.get("hx-post")
    method = own.get("formmethod") or shared.get("method") or ""
    return Button(
        own.get("name") or "",
        own.get("value") or "",
        " ".join(node.text().split()) or own.get("value") or "" if node else "",
        (scripted or own.get("formaction") or shared.get("action") or "").strip(),
        bool(scripted) or method.lower() == "post",
    )


def _label_of(node: LexborNode) -> str:
    label = node.parser.css_first(f"label[for='{css_escaped(node.id)}']") if node.id else None
    if label is None and node.tag == "input":  # round a select, its text would include the options
        label = _ancestor(node, "label")
    text = label.text() if label else node.attributes.get("aria-label") or ""
    return " ".join(text.split()).rstrip(" :*")


def _ancestor(node: LexborNode, tag: str) -> LexborNode | None:
    parent = node.parent
    while parent and parent.tag != tag:
        parent = parent.parent
    return parent
