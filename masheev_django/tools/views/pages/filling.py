"""Changes what the model named in a rendered form, and leaves the rest as it was."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple
from urllib.parse import urlencode

from django.template.defaultfilters import yesno
from selectolax.lexbor import LexborNode

from ...exceptions import InvalidArguments
from ..inputs.fields import ROW, Input, not_a_choice
from .encoding import as_text, widget_parts
from .forms import Button, Control, Form, RowName, row_keys, split_row_name

_TRUE, _FALSE = {"true", "on", "yes", "1"}, {"false", "off", "no", "0", ""}
_TOTAL = "-TOTAL_FORMS"


class Change(NamedTuple):
    """One value that a call sets, in the page's words."""

    label: str
    old: str
    new: str


class FilledForm:
    """A form with a call's values in it. Making one raises `InvalidArguments` if a visitor could not."""

    def __init__(
        self,
        form: Form,
        button: Button,
        values: Mapping[str, Any],
        defaults: Mapping[str, Any],
        inputs: Mapping[str, Input],
        prefix: str | None,
    ) -> None:
        self.form, self.button = form, button
        self.changes: list[Change] = []
        self.names: set[str] = set()  # of the controls that were filled
        self.overridden = 0  # how many hidden values were changed
        self._controls = [replace(control) for control in form.controls]
        shown = {control.name for control in form.controls}
        unnamed = {name: each for name, each in defaults.items() if self._page_name(name, prefix) in shown}
        for name, value in {**unnamed, **values}.items():
            described = inputs.get(name) or Input(Any)
            if described.rows is None:
                self._fill(name, self._page_name(name, prefix), value, described)
            else:
                for row in value or ():
                    self._fill_row(name, row, described)

    @property
    def body(self) -> str:
        return urlencode(self.pairs)

    @property
    def pairs(self) -> list[tuple[str, str]]:
        pairs = [(control.name, value) for control in self._controls for value in control.values]
        pairs += [(self.button.name, self.button.value)] if self.button.name else []
        return [(name, re.sub(r"\r\n|\r|\n", "\r\n", value)) for name, value in pairs]

    def _page_name(self, name: str, prefix: str | None) -> str:
        """Returns a field's name with its form's prefix, which a view may choose for each request."""
        names = {control.name for control in self._controls if not split_row_name(control.name)}
        prefixed = [each for each in names if each.endswith(f"-{name}")]
        if prefix:
            return f"{prefix}-{name}"
        return prefixed[0] if name not in names and len(prefixed) == 1 else name

    def _fill(self, argument: str, name: str, value: Any, described: Input, row: str = "") -> None:
        for key, part, _ in widget_parts(name, value, described.field):
            named = [control for control in self._controls if control.name == key]
            # A hidden twin only supplies the value of an unticked box.
            control = next((each for each in named if each.kind != "hidden"), named[0] if named else None)
            if control is None or control.kind == "password" or "readonly" in control.node.attributes:
                raise InvalidArguments(
                    f"{argument}: this page's form has no such field to fill; leave it out"
                )
            old = _shown(control)
            values = _values(argument, control, part)
            self.overridden += control.kind == "hidden" and values != control.values
            control.values = values
            self.names.add(key)
            label = control.label or described.label_for(argument.rpartition(".")[2])
            self.changes.append(Change(f"{row}, {label}" if row else label, old, _shown(control)))

    def _fill_row(self, argument: str, values: Mapping[str, Any], described: Input) -> None:
        fields = described.rows or {}
        prefix = self._formset_prefix(argument, described)
        keys = row_keys(control.node for control in self._controls if control.kind == "hidden")
        initial = next(
            (each.values[0] for each in self._controls if each.name == f"{prefix}-INITIAL_FORMS"), "0"
        )
        existing = {keys.get((prefix, at), str(at + 1)): at for at in range(int(initial))}
        if values.get(ROW) is None:
            position, title = self._blank_row(argument, prefix, len(existing)), "+"
        elif (position := existing.get(str(values[ROW]), -1)) < 0:
            titles = {key: self._row_title(prefix, at) for key, at in existing.items()}
            raise InvalidArguments(f"{argument}.{ROW}: {not_a_choice(values[ROW], titles)}")
        else:
            title = self._row_title(prefix, position)
        for name, value in values.items():
            if name != ROW:
                self._fill(f"{argument}.{name}", f"{prefix}-{position}-{name}", value, fields[name], title)

    def _formset_prefix(self, argument: str, described: Input) -> str:
        found = [each.name.removesuffix(_TOTAL) for each in self._controls if each.name.endswith(_TOTAL)]
        if described.prefix in found or len(found) == 1:
            return described.prefix if described.prefix in found else found[0]
        raise InvalidArguments(f"{argument}: this page's form has no such rows")

    def _blank_row(self, argument: str, prefix: str, first: int) -> int:
        """Returns the position of an extra row that this call has not filled."""
        pairs = zip(self._controls, self.form.controls, strict=True)
        rows = [(split_row_name(now.name), now.values != before.values) for now, before in pairs]
        extra = {row.position for row, _ in rows if row and row.prefix == prefix and row.position >= first}
        if blank := extra - {
            row.position for row, changed in rows if row and row.prefix == prefix and changed
        }:
            return min(blank)
        raise InvalidArguments(
            f"{argument}: the form has no blank row left; give {ROW} to change an existing one"
        )

    def _row_title(self, prefix: str, position: int) -> str:
        """Names a row by its first words, or else by its first text field."""
        rows = {control.node.mem_id: split_row_name(control.name) for control in self.form.controls}
        own = [each for each in self.form.controls if _is_in(rows[each.node.mem_id], prefix, position)]
        shown = [each for each in own if each.kind != "hidden"]
        node, box = shown[0].node.parent if shown else None, None
        while node and node.tag != "form" and _holds_only(node, rows, prefix, position):
            node, box = node.parent, node
        titles = (
            box.css("h1, h2, h3, h4, h5, h6, a[href]:not([href^='#']), td:not(:has(label))") if box else []
        )
        texts = [" ".join(each.text().split()) for each in titles if not each.css_first("select, textarea")]
        texts += [_shown(each) for each in shown if each.kind in ("text", "select")]
        return next(filter(None, texts), str(position + 1))


def _is_in(row: RowName | None, prefix: str, position: int) -> bool:
    return row is not None and row[:2] == (prefix, position)


def _holds_only(node: LexborNode, rows: Mapping[int, RowName | None], prefix: str, position: int) -> bool:
    inside = (each.mem_id for each in node.css("input, select, textarea"))
    return all(_is_in(rows[key], prefix, position) for key in inside if key in rows)


def _values(argument: str, control: Control, value: Any) -> list[str]:
    if control.is_tick and not isinstance(value, list):
        own, word = control.options[0].value, "" if value is None else as_text(value)
        if word == own or word.lower() in _TRUE | _FALSE:
            return [own] if word == own or word.lower() in _TRUE else []
    given = [each for each in (value if isinstance(value, list) else [value]) if each is not None]
    if len(given) > 1 and not control.takes_several:
        raise InvalidArguments(f"{argument}: give one value")
    if control.kind not in ("select", "radio", "checkbox"):
        return [as_text(given[0]) if given else ""]
    if not given:
        return [""] if control.kind == "select" and not control.takes_several else []
    return [_choice(argument, control, each) for each in given]


def _choice(argument: str, control: Control, value: Any) -> str:
    labels = {option.value: option.label for option in control.options if not option.disabled}
    spellings = (_TRUE if value else _FALSE - {""}) if isinstance(value, bool) else set()
    if (text := as_text(value)) in labels:
        return text
    if spelled := [each for each in labels if each.lower() in spellings]:
        return spelled[0]
    # A script fetches such options, so only the view knows them.
    is_fetched = any("ajax" in name or "autocomplete-" in name for name in control.node.attributes)
    if is_fetched or not any(option.value for option in control.options):
        return text
    raise InvalidArguments(f"{argument}: {not_a_choice(text, labels)}")


def _shown(control: Control) -> str:
    if control.is_tick:
        return str(yesno(bool(control.values)))
    labels = {option.value: option.label for option in control.options}
    return ", ".join(labels.get(value) or value for value in control.values if value)
