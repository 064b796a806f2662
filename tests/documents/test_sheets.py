"""Sheets as people save them import like clean ones, or get a message that names the row and the fix."""

from datetime import date, datetime, time, timedelta

import pytest

from masheev_django.documents.document import Document, Unreadable
from masheev_django.documents.sheets import read_sheet

from .samples import xlsx

PAIRS = [("Do you ship, too?", "Yes, to the EU."), ("Größen?", "S; M")]
ROWS = 'Do you ship, too?;Yes, to the EU.\nGrößen?;"S; M"\n'
HEADER = ("Question", "Answer")


def pairs(data, name="faq.csv"):
    return [
        (each.title, each.text) for each in read_sheet(name, data.encode() if isinstance(data, str) else data)
    ]


def test_a_row_gives_its_number_question_answer_and_link():
    data = b'Question,Answer,Link\n\nWhy?,"One\r\n\r\n- Two",/why/\n'
    data += b"How?,<p>So &amp; so</p>,www.shop.example\nWho?,We,n/a"
    assert read_sheet("faq.csv", data) == [
        Document(id=3, title="Why?", text="One\n\n- Two", url="/why/"),
        Document(id=4, title="How?", text="So & so", url="https://www.shop.example"),
        Document(id=5, title="Who?", text="We", url=""),
    ]


@pytest.mark.parametrize(
    "text",
    [
        ROWS,
        f"\ufeffOur FAQ\n\n{ROWS}",
        f"sep=;\r\n QUESTION ; answer: \r\n;\r\n{ROWS}",
        f"Questions and answers;\nExported;2030-01-01\n\nQuestion;Answer\nShipping;\n{ROWS}Question;Answer\n",
        "Q\tA\rDo you ship, too?\tYes, to the EU.\rGrößen?\tS; M",
        "Question ID,Answer text,Owner,Customer question\n"
        '1, "Yes, to the EU.",Al,"Do you ship, too?"\n2,S; M,,Größen?',
        "1|Delivery|Do you ship, too?|Yes, to the EU.\n2|Goods|Größen?|S; M",
        'Yes, to the EU.;Do you ship, too?\n"S; M";Größen?',
    ],
)
def test_a_csv_file_is_read_however_it_was_saved(text):
    assert pairs(text) == PAIRS


def test_headers_are_known_in_six_languages():
    headers = ["Frage Antwort Link", "Questions Reponses Lien", "Pregunta Respuesta Enlace"]
    headers += ["السؤال الاجابة الرابط", "常见问题 答案 链接", "Title Content URL"]
    sheets = {f"S{n}": [each.split()[::-1], ["/a/", "A", "Hours"]] for n, each in enumerate(headers)}
    assert read_sheet("faq.xlsx", xlsx(**sheets)) == [
        Document(id=f"{name}!2", title="Hours", text="A", url="/a/") for name in sheets
    ]


def test_notes_and_hidden_sheets_are_passed_over():
    def change(book):
        book["Old"].sheet_state = "hidden"
        book["FAQ"]["Z1000000"].number_format = "0.00"

    data = xlsx(
        change, Notes=[["Read me"], ["Owner", "Al"]], Old=[HEADER, ("Old?", "No")], FAQ=[[], HEADER, *PAIRS]
    )
    assert [(each.id, each.title) for each in read_sheet("faq.xlsx", data)] == [
        (3, PAIRS[0][0]),
        (4, PAIRS[1][0]),
    ]


def test_numbers_and_dates_are_read_as_they_are_shown():
    cases = [
        (30, "General", "30"),
        (0.1 + 0.2, "General", "0.3"),
        (4006381333931, "General", "4006381333931"),
        (0.195, "0.0%", "19.5%"),
        (4.5, '"£"#,##0.00', "£4.50"),
        (-1234.5, "#,##0.00\\ [$€-407];[Red]\\-#,##0.00\\ [$€-407]", "-1234.50 €"),
        (5, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\)', "$5.00"),
        (2.5, '0 "m3"', "3 m3"),
        (14, 'General" days"', "14 days"),
        (1067, "00000", "01067"),
        (0.5, "# ?/?", "0.5"),
        (date(2030, 2, 1), "dd/mm/yyyy", "2030-02-01"),
        (datetime(2030, 2, 1, 9, 30), "m/d/yy h:mm", "2030-02-01 09:30"),
        (time(17), "h:mm AM/PM", "17:00"),
        (timedelta(hours=48), "[h]:mm", "48:00"),
        (False, "General", "FALSE"),
    ]

    def change(book):
        for number, (_, number_format, _) in enumerate(cases, 2):
            book["FAQ"].cell(number, 2).number_format = number_format

    data = xlsx(change, FAQ=[HEADER, *(("How much?", value) for value, _, _ in cases)])
    assert [text for _, text in pairs(data, "faq.xlsx")] == [shown for _, _, shown in cases]


def test_a_cells_link_and_a_merged_answer_are_read():
    def change(book):
        book["FAQ"]["C2"].hyperlink = "https://shop.example/a/"
        book["FAQ"].merge_cells("B2:B3")

    data = xlsx(change, FAQ=[(*HEADER, "Link"), ("Why?", "Because", "Read more"), ("How come?",)])
    found = [(each.text, each.url) for each in read_sheet("faq.xlsx", data)]
    assert found == [("Because", "https://shop.example/a/"), ("Because", "")]


UNREADABLE = {
    "Row 2 has more cells than the header": "Question,Answer\nWhy?,One, two",
    "Row 2 has “two” as its link": "Question,Answer,Link\nWhy?,One, two",
    "Row 2 has no answer to “Why.”.* Row 3 has an answer but no question": "Question,Answer\nWhy?,\n,So",
    "Row 3 has no answer to “and two.”": "Question,Answer\nWhy?,One\nand two.",
    "Row 2 has a quotation mark": 'Question,Answer\nWhy?,"One\nHow?,Two',
    "Row 2 shows the error #REF!": "Question,Answer\nWhy?,#REF!",
    "Row 1 has several columns of answers": "Question,Answer EN,Answer DE\nWhy?,So,Darum",
    "which cell of row 2 is the answer": "Why?,So\nHow?,One, two",
    "which cell of row 1": "Question,Why?\nAnswer,So",
    "whether row 1 is a header": "Domanda,Risposta\nPerché?,Così\nCome?,Così",
    "No columns of questions and answers": "Mug,5\nHat,9",
    "no questions below it": "Question,Answer",
    "more than 5,000 rows": "Question,Answer\n" + "Why?,So\n" * 5001,
    "Line 2 is not text in the UTF-8 encoding.*CSV UTF-8": "Frage;Antwort\nGröße?;S".encode("cp1252"),
}


@pytest.mark.parametrize("cause", UNREADABLE)
def test_an_ambiguous_or_broken_csv_file_gets_its_cause(cause):
    with pytest.raises(Unreadable, match=cause):
        pairs(UNREADABLE[cause])


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("faq.xls", b"x", "old format"),
        ("faq.xlsx", b"Question,Answer", "not really a .xlsx"),
        ("faq.xlsx", xlsx(A=[HEADER, *PAIRS], B=[HEADER, ("Why?",)]), "Sheet “B”: Row 2 has no answer"),
    ],
    ids=["old", "misnamed", "second sheet"],
)
def test_a_workbook_that_cannot_be_read_gets_its_cause(name, data, cause):
    with pytest.raises(Unreadable, match=cause):
        read_sheet(name, data)
