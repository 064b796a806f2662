import random
from datetime import timedelta

import pytest
from django.conf import settings
from django.utils import timezone
from playwright.sync_api import expect

from masheev_django.models import Conversation, Message
from tests.widget.driver import PACKAGES

from . import custom_site

PHONE = {"width": 360, "height": 740}


@pytest.fixture
def month(inbox):
    """A month of conversations, some with a person and some rated."""
    chance, chats, messages = random.Random(1), [], []
    for number in range(300):
        began = timezone.now() - timedelta(days=chance.uniform(0, 28))
        chat = Conversation(inbox=inbox, visitor="anonymous:a", created_at=began, updated_at=began)
        if number % 4 == 0:
            chat.had_person, chat.person_asked_at = True, began
            chat.person_replied_at = began + timedelta(minutes=chance.uniform(1, 50))
        answer = Message(conversation=chat, role="assistant", content="Returns are free for 30 days.")
        answer.model, answer.input_tokens, answer.created_at = "default", chance.randint(900, 9000), began
        if number % 7 == 0:
            answer.rating, answer.rating_comment = chance.choice([("up", ""), ("down", "Mine is older.")])
        chats.append(chat)
        messages += [Message(conversation=chat, role="user", content="Can I return it?"), answer]
    Conversation.objects.bulk_create(chats)
    Message.objects.bulk_create(messages)


def test_results_suit_both_schemes_a_phone_and_arabic_under_a_strict_policy(
    serve, new_page, admin_user, inbox, month
):
    site = serve(
        ROOT_URLCONF=custom_site.__name__,
        MIDDLEWARE=[f"{custom_site.__name__}.strict_policy", *settings.MIDDLEWARE],
        MASHEEV={"MODELS": {"default": {"PRICES": {"INPUT": 2, "OUTPUT": 8}}}},
    )
    for scheme, locale, size in [("light", "en", {"width": 1280, "height": 900}), ("dark", "ar", PHONE)]:
        page, breaches = new_page(color_scheme=scheme, locale=locale, viewport=size), []
        page.on("console", lambda line, to=breaches: "Content Security" in line.text and to.append(line.text))
        page.goto(site.login_url(admin_user))
        page.goto(f"{site.url}/desk/masheev/inbox/{inbox.pk}/results/")
        expect(page.locator(".masheev-chart")).to_have_count(4)
        page.locator(".masheev-days summary").click()
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]
        assert not breaches
        page.evaluate((PACKAGES / "axe-core/axe.min.js").read_text())
        found = page.evaluate("axe.run('#content-main > :not(.object-tools)')")["violations"]
        assert [(one["id"], one["nodes"][0]["html"]) for one in found] == []
