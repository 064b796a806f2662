"""Removes from a model's text the markup that its server should have parsed.

That is thought, tool calls, harmony channels and the tokens round a turn. A tag is left alone where an answer
only mentions it: in code, in quotes, or as a word in a sentence.
"""

import logging
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Literal

from .base import Reply

logger = logging.getLogger("masheev.model")

OnText = Callable[[str], None]


@dataclass(frozen=True, slots=True)
class _Block:
    """Text to hide, up to and including any of `ends`. With none, it runs to the end of the reply."""

    kind: Literal["thought", "call", "header", "other"]
    ends: tuple[str, ...] = ()


_THOUGHTS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|channel>": "<channel|>",
    "<|START_THINKING|>": "<|END_THINKING|>",
    "<|begin_of_thought|>": "<|end_of_thought|>",
}
_CALLS = {
    "<tool_call>": "</tool_call>",
    "<tool_calls>": "</tool_calls>",
    "<tool_response>": "</tool_response>",
    "<function_call>": "</function_call>",
    "<function_calls>": "</function_calls>",
    "<function=": "</function>",
    "<TOOLCALL>": "</TOOLCALL>",
    "<minimax:tool_call>": "</minimax:tool_call>",
    "<seed:tool_call>": "</seed:tool_call>",
    "<|tool_call>": "<tool_call|>",
    "<|tool_call|>": "<|/tool_call|>",
    "<|tool_call_start|>": "<|tool_call_end|>",
    "<|tool_calls_section_begin|>": "<|tool_calls_section_end|>",
    "<|START_ACTION|>": "<|END_ACTION|>",
    "<|python_tag|>": "<|eom_id|>",
    "<｜tool▁calls▁begin｜>": "<｜tool▁calls▁end｜>",
    "<｜DSML｜function_calls>": "</｜DSML｜function_calls>",
    "<｜DSML｜tool_calls>": "</｜DSML｜tool_calls>",
}
_ENDS_OF_TURN = (
    *("<|im_end|>", "<|eot_id|>", "<|endoftext|>", "<|end_of_text|>", "<|END_OF_TURN_TOKEN|>", "<|return|>"),
    *(
        "<end_of_turn>",
        "<turn|>",
        "<eos>",
        "</s>",
        "<seed:eos>",
        "<｜end▁of▁sentence｜>",
        "<|user|>",
        "[INST]",
    ),
)
_ALSO_PROSE = ("</s>", "<eos>", "[INST]")  # so these count only at the very end of a reply
_BLOCKS = {
    **{tag: _Block("thought", (end,)) for tag, end in _THOUGHTS.items()},
    **{tag: _Block("call", (end,)) for tag, end in _CALLS.items()},
    **dict.fromkeys(_ENDS_OF_TURN, _Block("other")),  # what follows is the model playing the visitor
    **dict.fromkeys(("<|im_start|>", "<start_of_turn>", "<|turn>"), _Block("other", ("\n",))),
    **dict.fromkeys(("<|start|>", "<|channel|>"), _Block("header", ("<|message|>",))),
    "[TOOL_CALLS]": _Block("call"),
    "<|start_header_id|>": _Block("other", ("<|end_header_id|>",)),
    "\ue200": _Block("other", ("\ue201",)),  # OpenAI's citation marker
}
_THOUGHT_ENDS = tuple(_THOUGHTS.values())
_CHANNEL_ENDS = ("<|end|>", "<|call|>", "<|return|>")
_OPENING_TAGS = {end: tag for tag, end in (_THOUGHTS | _CALLS).items()} | {"</s>": "<s"}
_KNOWN_TAGS = [*_BLOCKS, *_OPENING_TAGS]
_BEGINNINGS = {tag[:length] for tag in _KNOWN_TAGS for length in range(1, len(tag))}

_FIRST_CHARACTER = re.compile("[<\\[◁\ue200]")
_TAG = re.compile("|".join([*map(re.escape, _KNOWN_TAGS), r"<[|｜][\w▁/]{1,40}[|｜]>"]))
_UNFINISHED_TOKEN = re.compile(r"<[|｜][\w▁/]{0,40}[|｜]?")
_CODE = re.compile(r"^ {0,3}(`{3,}|~{3,})[^`\n]*\n.*?(?:^ {0,3}\1|\Z)", re.DOTALL | re.MULTILINE)
_STRING = re.compile(r'(?<!\w)"[^"]*("?)')  # a mark straight after a word or a number opens none: 27"
_SENTENCE_BEFORE = re.compile(r"""(?:[\w,:;*>-] +|[(\['"“‘«*_])\Z""")
_SENTENCE_AFTER = re.compile(r" [a-z]|[,:] ")
_ARGUMENTS_AFTER = re.compile(r"\s?[{\[<]")
_LOOKAHEAD = 2
_MOST_EXAMINED = 1_000_000  # characters; each tag rereads the text before it, and a visitor can ask for many
_BARE_HARMONY = re.compile(r"analysis[A-Z]")  # what is left when a server drops harmony's special tokens


class MarkupRemover:
    """Removes markup from one model's replies, and remembers whether its template opens a thought for it."""

    def __init__(self) -> None:
        self._starts_in_thought = False

    async def run(self, call: Callable[[OnText], Awaitable[Reply]], on_text: OnText) -> Reply:
        """Awaits `call` with a function that takes raw text, and passes the clean text to `on_text`."""
        text = _Filter(on_text, self._starts_in_thought)
        reply = await call(text.feed)
        text.close(reply)
        self._starts_in_thought = text.starts_in_thought
        if text.hid_call and not reply.calls:
            logger.warning(
                "The model wrote a tool call as text, so it was not run. Turn on the server's tool parser."
            )
        return replace(reply, withdrawn=text.withdrawn) if text.withdrawn else reply


class _Filter:
    """Filters one reply. Text is held back only while it may be the start of a tag."""

    def __init__(self, on_text: OnText, starts_in_thought: bool) -> None:
        self.starts_in_thought = False
        self.withdrawn = 0  # characters of thought that went out before its end gave it away
        self.hid_call = False
        self._on_text = on_text
        self._shown: list[str] = []
        self._held = ""
        self._hidden: list[str] = []
        self._supposed = _Block("thought", _THOUGHT_ENDS) if starts_in_thought else None
        self._block = self._supposed
        self._had_markup = False
        self._has_calls = False
        self._examined = 0

    def feed(self, text: str) -> None:
        if self._held or self._block or not self._shown or _FIRST_CHARACTER.search(text):
            self._held += text
            self._scan(final=False)
        else:
            self._shown.append(text)
            self._on_text(text)

    def close(self, reply: Reply) -> None:
        self._has_calls = bool(reply.calls)
        if self._block and self._block is self._supposed:
            cut_off = reply.finish == "length"
            # A reply with no text does not show whether the template still opens a thought.
            self.starts_in_thought = cut_off or not ("".join(self._hidden) + self._held).strip()
            if not cut_off:  # there was no thought after all
                self._held, self._block = "".join(self._hidden) + self._held, None
        self._scan(final=True)

    def _scan(self, *, final: bool) -> None:
        while self._held and (self._hide(self._block) if self._block else self._show(final)):
            pass

    def _hide(self, block: _Block) -> bool:
        """Drops held text up to the block's end, and says whether it found that."""
        held = self._held
        found = min(((held.find(end), end) for end in block.ends if end in held), default=None)
        if found is None:
            keep_from = max(len(held) - max(map(len, block.ends), default=0), 0)
            self._hidden.append(held[:keep_from])
            self._held = held[keep_from:]
            return False
        start, end = found
        inside = "".join(self._hidden) + held[:start]
        self._held = held[start + len(end) :]
        self.starts_in_thought |= block is self._supposed
        self._enter(_channel(inside) if block.kind == "header" else None)
        return True

    def _show(self, final: bool) -> bool:
        """Passes on held text up to the next tag, deals with that, and says whether to go on."""
        held = self._held
        if not self._shown and not self._had_markup and not final:
            if held.isspace() or held == "analysis":
                return False
            if _BARE_HARMONY.match(held):
                self._enter(_Block("other", ("assistantfinal",)))
                return True
        if (found := _TAG.search(held)) is None:
            clear = len(held) if final else _start_of_unfinished_tag(held)
            if final or self._shown or held[:clear].strip():
                self._release(clear)
            return False
        tag, after = found[0], held[found.end() :]
        before = "".join(self._shown) + held[: found.start()]
        self._examined += len(before)
        is_markup = self._examined < _MOST_EXAMINED and _is_markup(before, tag, after, final)
        if is_markup and tag in _THOUGHT_ENDS and before.strip() and not after.strip():
            # A thought leads to an answer or a call. Without either, this tag is itself the answer.
            is_markup = self._has_calls if final else None
        if is_markup is None:
            if tag not in _THOUGHT_ENDS and before.strip():
                self._release(found.start())
            return False
        if not is_markup:
            self._release(found.end())
            return True
        if tag in _THOUGHT_ENDS and not self._had_markup:
            self.starts_in_thought = True
            self.withdrawn, self._shown = sum(map(len, self._shown)), []
        elif before.strip():
            self._release(found.start())
        self._held = after
        self._enter(None if tag in _ENDS_OF_TURN and not before.strip() else _BLOCKS.get(tag))
        return True

    def _enter(self, block: _Block | None) -> None:
        self._block, self._hidden, self._had_markup = block, [], True
        self.hid_call |= block is not None and block.kind == "call"

    def _release(self, length: int) -> None:
        text, self._held = self._held[:length], self._held[length:]
        if self._had_markup and not self._shown:
            text = text.lstrip()
        if text:
            self._shown.append(text)
            self._on_text(text)


def _start_of_unfinished_tag(text: str) -> int:
    for first in _FIRST_CHARACTER.finditer(text):
        tail = text[first.start() :]
        if tail in _BEGINNINGS or _UNFINISHED_TOKEN.fullmatch(tail):
            return first.start()
    return len(text)


def _is_markup(before: str, tag: str, after: str, final: bool) -> bool | None:
    """Whether a tag is markup, not a mention of it. None until enough text has followed to tell."""
    if tag == "\ue200":
        return True
    if _is_quoted(before) or (tag in _OPENING_TAGS and _OPENING_TAGS[tag] in before):
        return False
    if len(after) < _LOOKAHEAD and not final:
        return None
    if tag in _ENDS_OF_TURN and not after.strip():
        return final or None
    if tag in _ALSO_PROSE:
        return False
    block = _BLOCKS.get(tag)
    if block and block.kind == "call" and _ARGUMENTS_AFTER.match(after):
        return True
    if _SENTENCE_BEFORE.search(before[-8:]):
        return False
    if not _SENTENCE_AFTER.match(after) or (before and not before[-1].isspace()):
        return True
    if tag not in _THOUGHTS:
        return False
    # Either "<think> opens a thought" or a thought that starts in lower case. Its end tells which.
    _, end, rest = after.partition(_THOUGHTS[tag])
    if len(rest) < _LOOKAHEAD and not final:
        return None
    return bool(end) and not _SENTENCE_AFTER.match(rest) and not rest.startswith(".")


def _is_quoted(before: str) -> bool:
    """Whether text that follows `before` is in a code block, a code span or a string."""
    # A character added at the end survives only if no block is still open there.
    prose = _CODE.sub("", before + "\0")
    line = prose.rpartition("\n")[2].replace('\\"', "")
    in_string = any(not closed for closed in _STRING.findall(line))
    return not prose.endswith("\0") or len(re.findall("`+", line)) % 2 == 1 or in_string


def _channel(header: str) -> _Block | None:
    """What follows a harmony header. The final answer, and commentary that calls nothing, are for people."""
    if "to=" in header:
        return _Block("call", _CHANNEL_ENDS)
    return _Block("other", _CHANNEL_ENDS) if "analysis" in header else None
