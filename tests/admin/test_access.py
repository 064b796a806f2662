"""Permissions, methods and scope, checked for every address that the admin adds."""

from typing import NamedTuple

import pytest
from django.apps import apps
from django.contrib import admin
from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import Permission
from django.core.exceptions import ImproperlyConfigured
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from django.urls import reverse
from django.utils import timezone

from masheev_django import engine
from masheev_django.models import ApiKey, Article, Conversation, Inbox, PageSource
from masheev_django.testing import scripted_model

from .pages import Page, listed, read, submit, url

pytestmark = pytest.mark.django_db

INBOX_READERS = ("view_inbox", "change_inbox")
APPROVAL_READERS = ("view_approval", "decide_approval")
CONVERSATION_READERS = ("view_conversation", "reply_conversation")
KEY_READERS = ("view_apikey", "change_apikey")
PAGES = {
    **dict.fromkeys(
        ["inbox_changelist", "inbox_change", "inbox_history", "inbox_usage", "inbox_results"], INBOX_READERS
    ),
    **dict.fromkeys(["inbox_try", "inbox_try_live"], ("change_inbox",)),
    **{f"approval_{page}": APPROVAL_READERS for page in ("changelist", "change", "history", "live")},
    **{
        f"queue_{page}": (*APPROVAL_READERS, *CONVERSATION_READERS)
        for page in ("changelist", "live", "count")
    },
    "conversation_colleagues": ("reply_conversation",),
    "visitorlookup_changelist": ("export_conversation", "delete_conversation"),
    **{f"conversation_{page}": CONVERSATION_READERS for page in ("changelist", "change", "history", "live")},
    **{f"apikey_{page}": KEY_READERS for page in ("changelist", "change", "history")},
    **dict.fromkeys(["inbox_knowledge", "inbox_knowledge_live"], INBOX_READERS),
    **{
        f"{model}_{page}": (f"view_{model}", f"change_{model}")
        for model in ("article", "pagesource")
        for page in ("changelist", "change", "history")
    },
    "conversation_visitor": ("export_conversation", "delete_conversation"),
}
ACTIONS = {
    "inbox_add": "add_inbox",
    "inbox_change": "change_inbox",
    "inbox_delete": "delete_inbox",
    "inbox_try": "change_inbox",
    "approval_decide": "decide_approval",
    "conversation_reply": "reply_conversation",
    "conversation_take_over": "reply_conversation",
    **{
        f"conversation_{verb}": "reply_conversation"
        for verb in ("note", "assign", "resolve", "check", "draft", "presence")
    },
    "conversation_hand_back": "reply_conversation",
    "conversation_delete": "delete_conversation",
    "conversation_visitor_export": "export_conversation",
    "conversation_visitor_erase": "delete_conversation",
    "apikey_add": "add_apikey",
    "apikey_change": "change_apikey",
    "apikey_revoke": "change_apikey",
    "apikey_delete": "delete_apikey",
    **{
        f"{model}_{verb}": f"{verb}_{model}"
        for model in ("article", "pagesource")
        for verb in ("add", "change", "delete")
    },
    "article_upload": "add_article",
    "article_import": "change_article",
    "inbox_knowledge_read": "change_inbox change_article",
    "inbox_knowledge_dismiss": "change_inbox add_article",
}
NEVER = ["approval_add", "approval_change", "approval_delete", "conversation_add", "conversation_change"]


class Rows(NamedTuple):
    inbox: Inbox
    approval: object
    conversation: Conversation
    apikey: ApiKey
    article: Article
    pagesource: PageSource

    def url(self, name):
        model = name.partition("_")[0]
        return url(name, *([getattr(self, model).pk] if is_about_one_row(name) else []))

    def data(self, client):
        """Enough for any of the actions to succeed."""
        return {
            **{"slug": "new", "model": "default", "client_tools": "any", "position": "left", "name": "New"},
            **{"color_scheme": "auto", "post": "yes", "confirm": "", "content": "Hi", "decision": "approve"},
            **{"visitor": self.conversation.visitor, "inbox": self.inbox.pk, "acts_as": client.user.username},
            **{"title": "New", "text": "New", "readers": "anyone", "turns": self.conversation.turn_id},
            **{"origin": "http://testserver", "path": "/new.xml", "is_sitemap": True},
            **{"note": "Hi", "state": "here", "call": self.approval.call_id},
            "source": next((state.key for state in engine.source_states(self.inbox)), ""),
            "uploads": SimpleUploadedFile("new.txt", b"New"),
            "sheet": SimpleUploadedFile("new.csv", b"Question,Answer\nNew?,Yes."),
        }


def is_about_one_row(name):
    model, _, page = name.partition("_")
    return (
        model != "queue"
        and page not in ("add", "changelist", "upload", "import")
        and not page.startswith("visitor")
    )


@pytest.fixture
def rows(ask_staff, user):
    inbox = Inbox.objects.create(slug="hidden", name="Hidden inbox")
    inbox.tools.create(name="grant_credit", enabled=True)
    approval = ask_staff(inbox="hidden")
    source = {"inbox": inbox, "readers": "anyone", "tenant": {"tenant": "Hidden tenant"}}
    article = Article.objects.create(**source, title="Hidden article", text="Hidden credit")
    pages = PageSource.objects.create(**source, origin="http://testserver", path="/Hidden/")
    inbox.refresh_from_db()
    key = ApiKey.issue(inbox=inbox, user=user)[0]
    return Rows(inbox, approval, approval.conversation, key, article, pages)


def all_permissions():
    return set(
        Permission.objects.filter(content_type__app_label="masheev").values_list("codename", flat=True)
    )


def everything():
    models = [*apps.get_app_config("masheev").get_models(), LogEntry]
    return [list(model.objects.values()) for model in models]


def test_these_tests_know_every_address():
    names = {
        pattern.name.removeprefix("masheev_")
        for model in apps.get_app_config("masheev").get_models()
        if admin.site.is_registered(model)
        for pattern in admin.site.get_model_admin(model).urls
        if pattern.name
    }
    # Who may fetch a file depends on the file: see tests/attachments/test_admin.py.
    assert names == {*PAGES, *ACTIONS, *NEVER, "conversation_attachment"}


@pytest.mark.parametrize("name", PAGES)
def test_a_page_needs_its_permission(staff, rows, name):
    assert staff(*all_permissions() - set(PAGES[name])).get(rows.url(name)).status_code == 403
    assert "/admin/login/" in Client().get(rows.url(name)).url
    for permission in PAGES[name]:
        assert staff(permission).get(rows.url(name)).status_code == (404 if name == "inbox_try_live" else 200)


@pytest.mark.parametrize("name", ACTIONS)
def test_an_action_needs_its_permission_a_post_and_a_csrf_token(staff, rows, name):
    without, allowed = staff(*all_permissions() - set(ACTIONS[name].split())), staff(*all_permissions())
    Article.objects.update(tenant={})
    PageSource.objects.update(tenant={})
    if name == "inbox_delete":
        rows = rows._replace(inbox=Inbox.objects.create(slug="empty"))
    if name == "conversation_check":
        done = {"attempts": 1, "finished_at": timezone.now(), "result": {"success": False}}
        rows.conversation.calls.update(state="unknown", **done)
    forged = Client(enforce_csrf_checks=True)
    forged.force_login(allowed.user)
    before = everything()

    assert without.post(rows.url(name), rows.data(without)).status_code == 403
    assert forged.post(rows.url(name), rows.data(allowed)).status_code == 403
    has_a_form = name.endswith(("_add", "_change", "_delete", "_try", "_upload", "_import", "_revoke"))
    assert allowed.get(rows.url(name), rows.data(allowed)).status_code == (200 if has_a_form else 405)
    assert everything() == before

    with scripted_model("Done."):
        assert allowed.post(rows.url(name), rows.data(allowed)).status_code in (200, 204, 302)
    assert [entry.user for entry in LogEntry.objects.all()] == (
        [] if name.endswith("presence") else [allowed.user]
    )


@pytest.mark.parametrize("name", NEVER)
def test_records_are_read_only_even_for_a_superuser(admin_client, rows, name):
    assert admin_client.post(rows.url(name), {"post": "yes", "title": "x"}).status_code == 403


@pytest.fixture
def scoped(staff, configure):
    configure(OPERATOR_INBOXES=lambda request: Inbox.objects.exclude(slug="hidden"))
    return staff(*all_permissions(), "delete_user", "view_user")


def test_nothing_outside_the_scope_can_be_opened_or_changed(scoped, rows):
    before = everything()
    requests = [
        *((scoped.get, name) for name in PAGES if is_about_one_row(name)),
        *((scoped.post, name) for name in ACTIONS if is_about_one_row(name)),
    ]
    for send, name in requests:
        response = send(rows.url(name), rows.data(scoped))
        assert response.status_code == 404 or response.url == "/admin/", name  # the stock "doesn't exist"
    for name in ("apikey_add", "article_add", "article_upload", "article_import", "pagesource_add"):
        assert "valid choice" in Page(submit(scoped, url(name), rows.data(scoped))).text, name
    for action in ("unpublish", "delete_selected"):
        for across in (0, 1):
            chosen = {"action": action, "_selected_action": rows.article.pk, "select_across": across}
            assert "Hidden" not in scoped.post(url("article_changelist"), chosen, follow=True).text
            scoped.post(url("article_changelist"), chosen | {"post": "yes"})
    # Through an inbox that the operator does have.
    own = rows._replace(inbox=Inbox.objects.get(slug="default"))
    assert scoped.post(own.url("inbox_knowledge_read"), rows.data(scoped)).status_code == 404
    scoped.post(own.url("inbox_knowledge_dismiss"), rows.data(scoped))
    assert everything() == before


def test_no_list_filter_search_or_choice_shows_anything_outside_the_scope(scoped, rows, inbox, configure):
    configure(CONTEXT=lambda request: {"tenant": "own"})
    Inbox.objects.create(slug="second")
    for model in ("approval", "conversation", "apikey", "article", "pagesource"):
        assert "By inbox All default second" in read(scoped, f"{model}_changelist")
        assert listed(scoped, model) == listed(scoped, model, inbox__id__exact=rows.inbox.pk) == []
    for query in ({"q": "credit"}, {"q": rows.conversation.pk}, {"show": "waiting"}):
        assert listed(scoped, "conversation", **query) == []
    assert listed(scoped, "approval", show="all") == []
    assert listed(scoped, "article", q="credit") == listed(scoped, "article", readers__exact="anyone") == []
    links = {"inbox": rows.inbox.pk, "question": rows.conversation.turn_id}
    for name in ("apikey_add", "article_add", "article_upload", "article_import", "pagesource_add"):
        assert "Hidden" not in scoped.get(url(name), links).text
    assert "Hidden" not in read(scoped, "inbox_changelist")
    assert "Nothing is held" in read(scoped, "conversation_visitor", q="customer")

    def autocomplete(model, field):
        query = {"app_label": "masheev", "model_name": model, "field_name": field}
        return [row["text"] for row in scoped.get(reverse("admin:autocomplete"), query).json()["results"]]

    assert autocomplete("apikey", "inbox") == ["default", "second"]
    assert autocomplete("approval", "conversation") == []


def test_export_erasure_and_user_deletion_stop_at_the_scope(scoped, rows, talk, user):
    talk("In scope")
    request = {"visitor": rows.conversation.visitor, "confirm": ""}
    export = scoped.post(url("conversation_visitor_export"), request).text
    assert "In scope" in export and "hidden" not in export and "credit" not in export
    scoped.post(url("conversation_visitor_erase"), request)
    deletion = reverse("admin:auth_user_delete", args=[user.pk])
    assert "A credit, please" not in Page(scoped.get(deletion)).text
    assert scoped.post(deletion, {"post": "yes"}).status_code == 403
    assert list(Conversation.objects.all()) == [rows.conversation]


def test_a_hook_that_forgets_to_return_shows_nothing(admin_client, configure):
    configure(OPERATOR_INBOXES=lambda request: None)
    with pytest.raises(ImproperlyConfigured, match="OPERATOR_INBOXES"):
        admin_client.get(url("conversation_changelist"))


@pytest.mark.parametrize("odd", ["", "x", "-1", "9" * 30, "²", "\x00"])
def test_odd_addresses_are_never_a_server_error(admin_client, rows, odd):
    for name in PAGES:
        keys = ("p", "show", "inbox", "visitor") if name.endswith("changelist") else ()
        queries = [dict.fromkeys(("q", "before", "days", "conversation", "seen", "visitor"), odd)]
        for query in [{key: odd} for key in keys] or queries:
            assert admin_client.get(rows.url(name), query).status_code in (200, 302, 400, 404), (name, query)
        if odd and is_about_one_row(name):
            assert admin_client.get(url(name, odd)).status_code in (302, 404), name
