from decimal import Decimal
from io import StringIO

from django.contrib.auth.models import User
from django.core.management import call_command
from django.test import TestCase

from masheev_django import Chat, decide_approval
from masheev_django.knowledge import search
from masheev_django.testing import call, call_tool, scripted_model

from .help import PAGES
from .models import Order, Refund


class ShopTest(TestCase):
    @classmethod
    def setUpTestData(cls):
        call_command("seed", origin="http://testserver", stdout=StringIO())
        cls.customer = User.objects.get(username="customer")
        cls.support = User.objects.get(username="support")


class SearchTests(ShopTest):
    def found(self, query, **more):
        return [product["name"] for product in call_tool("search_products", query=query, **more).data]

    def test_case_plurals_and_slips_do_not_matter(self):
        for query in ["press", " FRENCH  Presses\n", "frensh press", "cafetière", "a coffee plunger"]:
            with self.subTest(query):
                self.assertEqual(self.found(query), ["French Press"])

    def test_descriptions_and_numbers_count_and_nonsense_finds_nothing(self):
        self.assertEqual(self.found("glass"), ["Pour-Over Dripper", "French Press"])
        self.assertEqual(self.found("350 ml"), ["Stoneware Mug"])
        for query in ["123", "1000", "???", "bicycle with a bell"]:
            with self.subTest(query):
                self.assertContains(self.client.get("/", {"q": query}), "Nothing matches")

    def test_a_price_narrows_the_search(self):
        self.assertEqual(self.found("coffee makers", max_price=30), ["Pour-Over Dripper"])
        self.assertEqual(self.found("anything", max_price=16), ["Coffee Beans", "Green Tea"])

    def test_the_model_is_told_when_there_is_nothing(self):
        self.assertEqual(call_tool("search_products", query="bicycle").data, "The shop has no such product.")


class HelpTests(ShopTest):
    def test_each_page_is_linked_and_in_the_sitemap(self):
        home, sitemap = self.client.get("/"), self.client.get("/sitemap.xml")
        for slug, title in PAGES.items():
            self.assertContains(home, f'href="/help/{slug}/"')
            self.assertContains(sitemap, f"/help/{slug}/")
            self.assertContains(self.client.get(f"/help/{slug}/"), f"<h1>{title}</h1>")
        self.assertEqual(self.client.get("/help/other/").status_code, 404)

    def test_a_guest_gets_an_answer_with_its_page(self):
        call_command("masheev_index", verbosity=0)
        with scripted_model("Only within the United States [1].") as model:
            turn = Chat().send("Which countries do you ship to?")
        self.assertIn("only within the United States", model.requests[0].passages[0].text)
        self.assertEqual([source.url for source in turn.sources], ["http://testserver/help/shipping/"])

    def test_citations_follow_the_shop_to_another_port(self):
        call_command("seed", origin="http://testserver:8001", stdout=StringIO())
        call_command("masheev_index", verbosity=0)
        self.assertEqual(search("warranty claim")[0].url, "http://testserver:8001/help/warranty/")


class CartTests(ShopTest):
    def add(self, product, quantity=1):
        return self.client.post("/cart/add/", {"product": product, "quantity": quantity}).json()

    def test_part_of_a_name_is_enough(self):
        for name, product in [
            ("Kettles", "Gooseneck Kettle"),
            ("coffee mug", "Stoneware Mug"),
            ("tea", "Green Tea"),
            ("2 cups", "Stoneware Mug"),
        ]:
            with self.subTest(name):
                self.assertEqual(self.add(name)["added"], product)

    def test_a_doubtful_name_adds_nothing(self):
        self.assertIn("Pour-Over Dripper or French Press", self.add("coffee maker")["error"])
        self.assertIn("Did you mean", self.add("espresso machine")["error"])
        self.assertNotIn("cart", self.client.session)

    def test_quantities_add_up_to_a_limit(self):
        self.add("mug", 90)
        self.assertEqual(self.add("mug", 9)["cart_total"], "$1782.00")
        self.assertIn("at most 99", self.add("mug")["error"])


class OrderTests(ShopTest):
    def test_customers_see_only_their_own_orders(self):
        self.assertEqual(call_tool("get_order", order_id=1001, user=self.customer).data["paid"], "36.00")
        self.assertFalse(call_tool("get_order", order_id=1001, user=self.support).success)
        self.assertEqual(len(call_tool("list_orders", user=self.customer).data), 3)
        self.assertEqual(call_tool("list_orders", user=self.support).data, "The customer has no orders.")


class RefundTests(ShopTest):
    def refund(self, **arguments):
        return call_tool("refund_order", order_id=1001, user=self.customer, **arguments)

    def test_a_small_refund_needs_the_customers_approval(self):
        chat = Chat(user=self.customer)
        with scripted_model(call("refund_order", order_id=1001), "Done."):
            turn = chat.send("Please refund order 1001.")
            self.assertEqual(turn.pending_approval.sentence, "Refund $36.00 on order 1001?")
            self.assertFalse(Refund.objects.exists())
            chat.approve()
        self.assertEqual(Refund.objects.get().amount, 36)

    def test_a_large_refund_needs_staff(self):
        with scripted_model(call("refund_order", order_id=1002), "Done."):
            approval = Chat(user=self.customer).send("Please refund order 1002.").pending_approval
            self.assertEqual(approval.approver, "staff")
            decide_approval(approval.approval_id, by=self.support, approved=True)
        self.assertEqual(Refund.objects.get().amount, 143)

    def test_nobody_is_asked_to_refund_someone_elses_order(self):
        with scripted_model(call("refund_order", order_id=1001), "Sorry.") as model:
            self.assertEqual(Chat(user=self.support).send("Refund order 1001.").status, "done")
        self.assertIn("no order 1001", model.results[0])

    def test_refunds_cannot_exceed_what_was_paid(self):
        self.assertTrue(self.refund(amount=30).success)
        for amount in ["6.01", "0", "-5", "0.001"]:
            self.assertIn("between $0.01 and $6.00", self.refund(amount=amount).error)
        self.assertEqual(self.refund().data["refunded"], "$6.00")
        self.assertIn("already been refunded", self.refund().error)

    def test_a_reference_is_refunded_once(self):
        order = Order.objects.get(pk=1001)
        for _ in range(2):
            order.refund(Decimal(10), reference="same")
        self.assertEqual(Order.objects.get(pk=1001).refunded, 10)
