from datetime import timedelta
from decimal import Decimal
from pathlib import Path
from urllib.parse import urlsplit

from django.contrib.auth.models import Permission, User
from django.core.management import BaseCommand
from django.db import transaction
from django.urls import reverse
from django.utils import timezone
from django.utils.text import slugify

from masheev_django.models import Inbox, PageSource, Readers

from ...models import Line, Order, Product

PASSWORD = "demo"
PRODUCTS = [
    ("Stoneware Mug", "18.00", "Hand-glazed in rust red. Holds 350 ml.", "cup ceramic coffee tea gift"),
    ("Gooseneck Kettle", "64.00", "A slow, steady pour. Matt black, 1 litre.", "boil water steel coffee tea"),
    ("Hand Grinder", "79.00", "Steel burrs and a walnut handle.", "mill grind coffee manual"),
    ("Pour-Over Dripper", "26.00", "A porcelain cone on a glass jug.", "filter brew coffee maker"),
    ("French Press", "38.00", "Four cups, in glass and brass.", "cafetiere plunger brew coffee maker"),
    ("Coffee Beans", "16.00", "A chocolatey medium roast. 250 g.", "espresso roast bag"),
    ("Cast Iron Teapot", "58.00", "Enamelled inside, with an infuser.", "tea pot brew gift"),
    ("Green Tea", "12.00", "Loose sencha leaves in a tin. 100 g.", "sencha loose leaf tin"),
]
ORDERS = [
    (1001, 21, "delivered", {"Stoneware Mug": 2}),
    (1002, 9, "delivered", {"Gooseneck Kettle": 1, "Hand Grinder": 1}),
    (1003, 2, "shipped", {"Coffee Beans": 1, "Green Tea": 1}),
]
SUPPORT_MAY = {
    "masheev": [
        "view_approval",
        "decide_approval",
        "view_conversation",
        "reply_conversation",
        "change_inbox",
    ],
    "shop": ["view_order", "view_line", "view_refund"],
}


class Command(BaseCommand):
    help = "Fills an empty shop with products, accounts, orders and the assistant's instructions and sources."

    def add_arguments(self, parser):
        parser.add_argument("--origin", default="http://127.0.0.1:8000", help="where the shop is served")

    @transaction.atomic
    def handle(self, origin, **options):
        if not Product.objects.exists():
            self.add_products()
            self.add_orders(User.objects.create_user("customer", password=PASSWORD))
            self.add_staff()
            self.set_up_inbox()
        self.add_help_pages(origin)
        self.allow_images(origin)
        self.stdout.write(
            f'Logins, each with the password "{PASSWORD}":\n'
            "  customer  has three orders\n"
            "  support   approves refunds above $100 and answers chats, in the admin\n"
            "  admin     can change everything"
        )

    def add_products(self):
        for name, price, description, keywords in PRODUCTS:
            Product.objects.create(
                slug=slugify(name),
                name=name,
                price=Decimal(price),
                description=description,
                keywords=keywords,
            )

    def add_orders(self, customer):
        for number, days_ago, status, quantities in ORDERS:
            products = Product.objects.filter(name__in=quantities)
            lines = [
                Line(product=each, quantity=quantities[each.name], price=each.price) for each in products
            ]
            placed_on = timezone.localdate() - timedelta(days_ago)
            Order.place(lines, pk=number, customer=customer, status=status, placed_on=placed_on)

    def add_staff(self):
        User.objects.create_superuser("admin", password=PASSWORD)
        support = User.objects.create_user("support", password=PASSWORD, is_staff=True)
        for app, codenames in SUPPORT_MAY.items():
            for codename in codenames:
                support.user_permissions.add(
                    Permission.objects.get(content_type__app_label=app, codename=codename)
                )

    def add_help_pages(self, origin):
        """Citations link to `origin`, so the source follows the shop to another port."""
        pages, _ = PageSource.objects.get_or_create(
            inbox=Inbox.objects.get(slug="default"),
            path=reverse("sitemap"),
            defaults={"origin": origin, "is_sitemap": True, "readers": Readers.ANYONE},
        )
        if pages.origin != origin:
            pages.origin = origin
            pages.save()

    def allow_images(self, origin):
        """Lets cards show the products' pictures."""
        inbox, host = Inbox.objects.get(slug="default"), urlsplit(origin).netloc
        hosts = [*inbox.image_hosts, host, host.replace("127.0.0.1", "localhost")]
        inbox.image_hosts = list(dict.fromkeys(hosts))
        inbox.save(update_fields=["image_hosts"])

    def set_up_inbox(self):
        for name in ("page.open_page", "page.fill_form"):
            Inbox.objects.get(slug="default").tools.create(name=name, enabled=True)
        Inbox.objects.filter(slug="default").update(
            name="Shop",
            instructions=(Path(__file__).parents[2] / "instructions.txt").read_text(),
            agent_name="Shop assistant",
            greeting="Hello! I can answer questions, find products, fill your cart and help with orders.",
            questions=["Do you sell kettles?", "Add two mugs to my cart", "Show my orders"],
            accent_color="#a8431f",
            color_scheme="light",
            handoff_allowed=True,
            attachments_allowed=True,
        )
