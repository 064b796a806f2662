import re

from hypothesis import given, seed, settings
from hypothesis import strategies as st

from masheev_django.documents.splitting import WHOLE_BLOCK_CHARS, split


def test_passages_stand_under_their_headings():
    text = "Intro.\r\n\r\n# Shipping\nAll over.\n## EU\nFour days.\n## US\nNine days.\n\nReturns\n===\nFree."
    assert split(text) == [
        ("", "Intro."),
        ("Shipping", "All over."),
        ("Shipping > EU", "Four days."),
        ("Shipping > US", "Nine days."),
        ("Returns", "Free."),
    ]


def test_a_heading_with_nothing_under_it_is_kept_and_one_in_code_is_no_heading():
    assert split("## Free shipping over $50\n## Setup\n```\n# not a heading\n```") == [
        ("Free shipping over $50", ""),
        ("Setup", "```\n# not a heading\n```"),
    ]


def test_a_table_and_a_list_stay_whole_with_the_line_that_leads_into_them():
    table = "| Country | Price |\n|---|---|\n" + "\n".join(f"| Country {n} | {n} euros |" for n in range(80))
    steps = "\n".join(f"{n}. Do the step that has this number." for n in range(1, 60))
    pieces = split(f"Prices:\n\n{table}\n\nSteps:\n\n{steps}")
    assert [piece.text for piece in pieces] == [f"Prices:\n\n{table}", f"Steps:\n\n{steps}"]


def test_a_huge_table_is_cut_between_rows_and_each_part_has_the_header():
    rows = [f"| Country {n} | {n} euros |" for n in range(900)]
    pieces = split("| Country | Price |\n|---|---|\n" + "\n".join(rows))
    assert all(piece.text.startswith("| Country | Price |\n|-|-|\n") for piece in pieces)
    assert [row for piece in pieces for row in piece.text.splitlines()[2:]] == rows


def test_long_text_is_cut_after_sentences_in_any_script():
    for sentence in ("The kettle holds one litre. ", "这个水壶可以装一升水。"):
        pieces = split(sentence * 200)
        assert len(pieces) > 2
        assert all(len(piece.text) <= 700 and piece.text.endswith(sentence.strip()) for piece in pieces)


@seed(1)
@settings(max_examples=200, deadline=None, database=None)
@given(
    st.lists(
        st.sampled_from(
            ["\n", "\n\n", "# ", "## ", "- ", "1. ", "> ", "```", "|", "---", "[a]: /b\n", "    ", "\r", None]
        )
        | st.integers(1, 3000).map("x".__mul__),
        max_size=40,
    )
)
def test_no_word_is_lost_and_no_passage_is_huge(parts):
    text = "".join(f" w{at}w " if part is None else part for at, part in enumerate(parts))
    pieces = split(text)
    assert set(re.findall(r"w\d+w", text)) == set(re.findall(r"w\d+w", str(pieces)))
    assert all(len(piece.text) < 2 * WHOLE_BLOCK_CHARS for piece in pieces)
