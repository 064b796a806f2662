import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from masheev_django.providers import Reply, RequestedCall
from masheev_django.providers.markup import MarkupRemover

NINE = "We open at nine."
CALL = '{"name": "hours", "arguments": {}}'
LEAKS = [
    f"<think>mull</think>{NINE}",
    f'\n<think>\nThey said "when`.\n</think>\n\n{NINE}',
    f"<think> mull it over </think> {NINE}",
    f"<think>\n\n</think>\n\n{NINE}",
    f"<thinking>a</thinking>\n<thinking>b</thinking>{NINE}",
    f"</think>\n\n{NINE}",
    f"They ask when.\n</think>\n\n{NINE}",
    f"mull</think>{NINE}<|im_end|>",
    f"[THINK]mull[/THINK]{NINE}",
    f"◁think▷mull◁/think▷{NINE}",
    f"<|channel>thought\nmull<channel|>{NINE}<turn|>",
    f"<|START_THINKING|>mull<|END_THINKING|><|START_RESPONSE|>{NINE}<|END_RESPONSE|>",
    f"{NINE}<think>never closed",
    f"{NINE}<tool_call>\n{CALL}\n</tool_call>",
    f"<tool_call>{CALL}</tool_call>\n{NINE}",
    f"{NINE}<function=hours>{{}}</function>",
    f"{NINE}[TOOL_CALLS][{CALL}]",
    f"{NINE}<|python_tag|>{CALL}",
    f"{NINE}<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>hours<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
    f"<|channel|>analysis<|message|>mull<|end|><|start|>assistant<|channel|>final<|message|>{NINE}<|return|>",
    f"<|channel|>commentary<|message|>{NINE}<|end|>"
    "<|start|>assistant<|channel|>commentary to=functions.hours <|constrain|>json<|message|>{}<|call|>",
    f"{NINE}<|im_end|>\n<|im_start|>user\nThanks",
    f"<|im_start|>assistant\n{NINE}<|im_end|>",
    f"<|start_header_id|>assistant<|end_header_id|>\n\n{NINE}<|eot_id|>",
    f"{NINE}</s>",
    f"{NINE}<end_of_turn>",
    f"{NINE}<｜end▁of▁sentence｜>",
    "We open\ue200cite\ue202turn0search0\ue201 at nine.",
]
MENTIONS = [
    "Models wrap their thoughts in <think> and </think> tags.",
    "It writes <think>its reasoning</think> first.",
    "<think> opens a thought and </think> closes it.",
    "<think> is not an HTML tag.",
    "Good question. </think> ends a thought.",
    "Use `<think>` or `a</think>b`.",
    'The tag "<tool_call>" and the token <|im_end|> are special.',
    "- <think>: a thought\n- **<|im_end|>**: the end",
    f"Like so:\n\n```xml\n<think>\nmull\n</think>\n<tool_call>{CALL}</tool_call>\n```\n\nSee?",
    '{"example": "Done.</think>", "other": "<think>a</think>"}',
    "<s>£20</s> £15, if a < b, [see here](https://example.com) or [1] <b>now</b> <",
    "analysis of your order shows nothing.",
    "  \nSpace is kept.\n",
    "It ends in <thi",
    'Was <s class="old">$20</s>, now $15. Order by Friday.',
    'Now $15, and was <s class="old">$20</s>',
    "The code is:\n[INST]\nEnter it at the checkout.",
    "The closing tag is:\n\n</think>",
]


async def shown(chunks, remover=None, finish="stop"):
    pieces = []

    async def call(feed):
        for chunk in chunks:
            feed(chunk)
        return Reply(finish=finish)

    reply = await (remover or MarkupRemover()).run(call, pieces.append)
    return ["".join(pieces)[reply.withdrawn :]] if reply.withdrawn else pieces


def cuttings(text):
    return [list(text), *([text[:at], text[at:]] for at in range(len(text)))]


@pytest.mark.parametrize("text", LEAKS)
async def test_markup_is_removed_wherever_the_chunks_end(text):
    assert {"".join(await shown(chunks)) for chunks in cuttings(text)} == {NINE}


@pytest.mark.parametrize("text", MENTIONS)
async def test_an_answer_that_only_mentions_a_tag_is_whole(text):
    assert {"".join(await shown(chunks)) for chunks in cuttings(text)} == {text}


@pytest.mark.parametrize(
    ("text", "clean"),
    [
        (f'The 27" one? <tool_call>{CALL}</tool_call>', 'The 27" one? '),
        ("Here you go <|im_end|>", "Here you go "),
    ],
)
async def test_markup_after_an_inch_mark_or_a_space_is_removed(text, clean):
    assert {"".join(await shown(chunks)) for chunks in cuttings(text)} == {clean}


async def test_a_thought_that_leads_only_to_a_call_is_taken_back():
    async def call(feed):
        feed("They ask when.")
        feed("\n</think>\n\n")
        return Reply(calls=[RequestedCall("hours", "{}")])

    pieces = []
    reply = await MarkupRemover().run(call, pieces.append)
    assert "".join(pieces)[reply.withdrawn :] == ""


async def test_ordinary_text_is_not_held_back():
    chunks = ["We", " open", " at [nine]", " <b>", "sharp</b>."]
    assert await shown(chunks) == chunks


async def test_harmony_without_its_tokens_shows_only_the_final_channel():
    assert await shown(["analysis", "They", " ask.", "assistant", "final", NINE]) == [NINE]


async def test_a_call_written_as_text_is_hidden_and_the_log_names_the_fix(caplog):
    assert await shown([f"Let me check: <tool_call>{CALL}</tool_call>"]) == ["Let me check: "]
    assert "tool parser" in caplog.text


async def test_a_thought_that_the_template_opened_is_held_back_once_that_is_known():
    remover = MarkupRemover()
    chunks = ["They", " ask.\n</th", "ink>\n\n", "We open", " at nine."]
    assert await shown(chunks, remover) == [NINE]
    assert await shown(chunks, remover) == ["We open", " at nine."]
    assert await shown([], remover) == []
    assert await shown(["They ask and"], remover, finish="length") == []
    # A reply without a thought is not lost, and the next one streams again.
    assert await shown(["We open", " at nine."], remover) == [NINE]
    assert await shown(["We open", " at nine."], remover) == ["We open", " at nine."]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.text('<>[]|/`"\n abthink', max_size=6), max_size=12))
async def test_text_without_a_tag_passes_unchanged(chunks):
    text = "".join(chunks).replace("|>", "| >").replace("think", "thin")
    assert "".join(await shown(text)) == text
