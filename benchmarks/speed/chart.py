"""Draws each figure that has a peer's beside it."""

from html import escape

from .rows import Target, amount
from .servers import AG_UI, AI_ASSISTANT, OURS

_COLOURS = {OURS: "#0b6e4f", AG_UI: "#9aa5b1", AI_ASSISTANT: "#d9b26f"}
_WIDTH, _BARS_START, _LONGEST_BAR, _TOP, _ROW_HEIGHT, _BAR_HEIGHT = 820, 350, 390, 70, 44, 15


def chart(rows):
    rows = [row for row in rows if isinstance(row, Target) and row.other_name in _COLOURS and row.other]
    height = _TOP + _ROW_HEIGHT * len(rows)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {height}" role="img"'
        f' width="{_WIDTH}" height="{height}"'
        ' font-family="Helvetica, Arial, sans-serif" font-size="13" fill="#1f2933">',
        f"<title>{OURS} beside its peers</title>",
        f'<rect width="{_WIDTH}" height="{height}" rx="8" fill="#fff"/>',
        _text(20, 30, "Shorter is better, unless a row says otherwise.", 'fill="#52606d"'),
        _text(20, 48, "Each row has its own scale.", 'fill="#52606d"'),
    ]
    for index, name in enumerate(_COLOURS):
        parts += _bar(_BARS_START + 150 * index, 18, _BAR_HEIGHT, name, name)
    for index, row in enumerate(rows):
        top = _TOP + _ROW_HEIGHT * index
        parts.append(_text(20, top + (12 if row.at_least else 21), row.label))
        if row.at_least:
            parts.append(_text(20, top + 29, "Longer is better.", 'fill="#52606d"'))
        scale = _LONGEST_BAR / max(row.figure, row.other)
        for name, value, y in ((OURS, row.figure, top), (row.other_name, row.other, top + _BAR_HEIGHT + 2)):
            parts += _bar(_BARS_START, y, value * scale, name, amount(value, row.unit))
    return "\n".join([*parts, "</svg>\n"])


def _bar(x, y, length, product, caption):
    size = f'width="{length:.1f}" height="{_BAR_HEIGHT}"'
    return [
        f'<rect x="{x}" y="{y}" {size} rx="2" fill="{_COLOURS[product]}"/>',
        _text(round(x + length + 6), y + 12, caption, 'font-weight="bold"' if product == OURS else ""),
    ]


def _text(x, y, text, attributes=""):
    return f'<text x="{x}" y="{y}" {attributes}>{escape(text)}</text>'
