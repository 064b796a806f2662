"""Search by words, which needs no extra."""

import pytest
from django.contrib.auth.models import Group
from django.core.exceptions import ImproperlyConfigured

from masheev_django import Document, knowledge_source
from masheev_django.knowledge import search

from .conftest import declare, ids, index

pytestmark = pytest.mark.django_db

LANGUAGES = {
    "de-returns": "Die Rückgabefrist beträgt 30 Tage. Größere Möbel holen wir ab.",
    "de-shipping": "Die Versandkosten für Tassen betragen fünf Euro.",
    "ar-returns": "يمكنك إرجاع المنتجات خلال ثلاثين يوماً من تاريخ الشراء.",
    "ar-shipping": "الشَّحن مجاني للطلبات التي تزيد عن ٥٠ دولاراً.",
    "zh-returns": "商品可在购买后三十天内退货。",
    "zh-shipping": "订单满一百元免运费，绿茶除外。",
    "ja": "送料は全国一律五百円です。",
    "ru": "Доставка заказов занимает три дня.",
    "hi": "वापसी तीस दिनों के भीतर संभव है।",
    "fr": "Le thé vert est expédié sous deux jours.",
    "tr": "Alışveriş kolaydır.",
    "pl": "Przesyłka do Łodzi.",
    "fa": "کیف چرمی ۷۲ تومان",
    "he": "המשלוח חינם.",
    "stressed": "Возвра́щение товара.",
    "sku": "Model KX-2041 fits all kettles.",
}


def test_a_hit_has_the_documents_fields_and_only_the_passages_that_match():
    @knowledge_source(public=True)
    def manuals():
        text = "# Kettle\n## Cleaning\nDescale it with vinegar.\n## Warranty\nTwo years."
        yield Document(id=7, title="Kettle", text=text, url="/kettle/")
        yield Document(id="mug", title="Mug", html="<nav>Descale</nav><p>Made of <b>stoneware</b>.</p>")

    [hit] = search("How do I descale it?")
    assert (hit.source, hit.id, hit.title, hit.url) == ("manuals", 7, "Kettle", "/kettle/")
    assert hit.text == "Cleaning\nDescale it with vinegar."
    assert ids("stoneware") == ["mug"]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("Wie funktioniert die Rückgabe?", "de-returns"),
        ("rueckgabe", "de-returns"),
        ("GRÖSSERE", "de-returns"),
        ("Was kostet der Versand einer Tasse?", "de-shipping"),
        ("ما هي سياسة الإرجاع؟", "ar-returns"),
        ("ارجاع منتج", "ar-returns"),
        ("هل يوجد شحن؟", "ar-shipping"),
        ("50", "ar-shipping"),
        ("我可以退货吗？", "zh-returns"),
        ("运费是多少", "zh-shipping"),
        ("茶", "zh-shipping"),
        ("送料はいくらですか", "ja"),
        ("сроки доставки", "ru"),
        ("वापसी कैसे करें", "hi"),
        ("du thé", "fr"),
        ("expedie", "fr"),
        ("ALIŞVERİŞ", "tr"),
        ("lodzi", "pl"),
        ("كيف چرمي", "fa"),
        ("72", "fa"),
        ("כמה עולה משלוח", "he"),
        ("возвращение", "stressed"),
        ("ｋｘ－２０４１", "sku"),
    ],
)
def test_words_are_found_in_any_script_as_people_type_them(query, expected):
    declare(LANGUAGES)
    assert ids(query)[:1] == [expected]


@pytest.mark.parametrize(
    "query",
    ["", "  ", "the of", '" OR * NEAR(', "a & !b | (c:*)", "%s %(x)s '; --", "\x00\ud800", "z" * 99_999],
)
def test_a_query_is_only_ever_words(query):
    declare()
    assert ids(query) == []
    assert ids(f"refund {query}") == ["returns"]


def test_each_document_is_found_once_however_many_of_its_passages_match():
    long = "\n\n".join(f"## Part {n}\nTea tea tea." for n in range(300))
    declare({"long": long} | {n: f"A few more words on tea, number {n}." for n in range(9)})
    found = ids("tea")
    assert (len(found), len(set(found)), found[0]) == (5, 5, "long")
    assert len(ids("tea", limit=50)) == 10


def test_common_words_are_looked_up_together():
    things = ["blue mug", "red shirt"] * 2600 + ["A blue shirt"]
    declare(dict(enumerate(things)))
    index()
    assert ids("blue shirt")[0] == 5200
    assert len(ids("blue")) == 5


def test_a_follow_up_is_read_with_the_exchange_before_it_but_a_new_subject_wins():
    declare({"kettle": "The kettle has a warranty of two years.", "grinder": "A grinder's warranty: a year."})
    declare(name="more")
    for product in ("kettle", "grinder"):
        history = [
            {"role": "user", "content": f"Is the {product} good?"},
            {"role": "assistant", "content": None},
            {"role": "assistant", "content": "Yes."},
        ]
        assert ids("And its warranty?", history=history)[0] == product
        assert ids("Do you deliver to Portugal?", history=history)[0] == "shipping"


def test_documents_that_cannot_be_used_are_named_and_the_rest_are_indexed():
    @knowledge_source(public=True)
    def mixed():
        yield Document(id=1, text="Good tea.\x00", title=None, url=None)
        yield Document(id="1", text="Doubled tea.")
        yield Document(id=2, text="Scripted tea.", url="javascript:alert(1)")
        yield Document(id=3, text="Foreign tea.", url="//other.example/")
        yield Document(id=4, text="tea " * 600_000)
        yield Document(id=None, text="Nameless tea.")
        yield Document(id=6, text="# Tea\n" * 10_001)
        yield Document(id=5, title="Tea with no text")

    printed = index()
    assert sorted(ids("tea")) == [1, 5]
    for words in (
        "1: An earlier document",
        "2: Its url",
        "3: Its url",
        "4: It is longer",
        "6: It has more than 10,000 passages",
        "None: It needs an id",
    ):
        assert f"Left out {words}" in printed


@pytest.mark.parametrize(
    ("options", "function", "words"),
    [
        ({"watch": ["shop.Product"]}, lambda: [], "list of model classes"),
        ({"watch": {Group: "pk"}}, lambda: [], "to a function"),
        ({"public": "no"}, lambda: [], "True or False"),
        ({"visible": True}, lambda: [], "function of ctx and ids"),
        ({}, lambda ctx: [], "no arguments"),
        ({"name": "help"}, lambda: [], "Two knowledge sources"),
    ],
)
def test_a_mistake_in_a_declaration_is_named_at_once(options, function, words):
    declare()
    with pytest.raises(ImproperlyConfigured, match=words):
        knowledge_source(**options)(function)
