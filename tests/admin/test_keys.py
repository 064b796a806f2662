import re
from datetime import timedelta

import pytest
from django.contrib.sessions.models import Session
from django.utils import timezone

from masheev_django.models import ApiKey

from .pages import Page, log, read, submit, url

pytestmark = pytest.mark.django_db


def open_session(client, secret):
    headers = {"Authorization": f"Bearer {secret}"}
    return client.post("/masheev/api/sessions/", {"inboxId": "default"}, "application/json", headers=headers)


def test_a_key_is_shown_once_and_works_until_it_is_revoked(staff, client):
    lead = staff("add_apikey", "change_apikey")
    response = submit(lead, url("apikey_add"), {"name": "Till"})
    secret = re.search(r"mshk_\S{43}", Page(response).text)[0]
    key = ApiKey.objects.get(user=lead.user)
    assert "no-store" in response["Cache-Control"]
    pages = [
        read(lead, "apikey_changelist"),
        *(read(lead, f"apikey_{p}", key.pk) for p in ("change", "history")),
    ]
    assert secret not in str(
        [pages, lead.cookies, [session.get_decoded() for session in Session.objects.all()]]
    )
    assert open_session(client, secret).status_code == 201

    lead.post(url("apikey_revoke", key.pk))
    submit(lead, url("apikey_change", key.pk), {"name": "Old till", "revoked_at": ""})
    assert open_session(client, secret).status_code == 401
    assert log() == ["Added.", "Revoked.", "Changed Name."]


@pytest.mark.parametrize(
    ("rights", "acts_as", "refusal"),
    [
        ([], "customer", "only for yourself"),
        ([], "nobody", "only for yourself"),
        (["change_user"], "admin", "permissions that you do not have"),
        (["change_user"], "approver", "permissions that you do not have"),
        (["change_user"], "nobody", "no active user"),
        (["change_user"], " Customer ", None),
        (["change_user", "decide_approval"], "approver", None),
    ],
)
def test_a_key_never_has_more_rights_than_its_maker(staff, user, admin_user, rights, acts_as, refusal):
    staff("decide_approval", name="approver")
    text = Page(submit(staff("add_apikey", *rights), url("apikey_add"), {"acts_as": acts_as})).text
    assert (refusal or "Copy it now") in text
    assert [key.user.username for key in ApiKey.objects.all()] == (
        [] if refusal else [acts_as.strip().lower()]
    )


def test_a_key_cannot_be_given_to_another_user_afterwards(staff, inbox, admin_user):
    lead = staff("change_apikey")
    key, _ = ApiKey.issue(inbox=inbox, user=lead.user)
    submit(lead, url("apikey_change", key.pk), {"user": admin_user.pk, "acts_as": "admin"})
    assert ApiKey.objects.get().user == lead.user


def test_sending_the_same_form_again_makes_no_second_key(admin_client, inbox):
    form = Page(admin_client.get(url("apikey_add"))).fields
    assert "Copy it now" in Page(admin_client.post(url("apikey_add"), form)).text
    assert "made its key already" in Page(admin_client.post(url("apikey_add"), form, follow=True)).text
    assert ApiKey.objects.count() == 1 and log() == ["Added."]
    submit(admin_client, url("apikey_add"), {})
    assert ApiKey.objects.count() == 2


def test_a_disabled_users_key_does_not_look_active(admin_client, inbox, user):
    key, _ = ApiKey.issue(inbox=inbox, user=user)
    assert "Active" in read(admin_client, "apikey_changelist")
    user.is_active = False
    user.save()
    for text in (read(admin_client, "apikey_changelist"), read(admin_client, "apikey_change", key.pk)):
        assert "its user is disabled" in text and "Active" not in text


def test_revoking_asks_first(admin_client, inbox, user):
    key, _ = ApiKey.issue(inbox=inbox, user=user)
    assert "cannot be undone" in read(admin_client, "apikey_revoke", key.pk)
    assert ApiKey.objects.get().revoked_at is None


def test_last_used_follows_a_session_that_stays_open_and_is_written_once_a_minute(client, inbox, user):
    _, secret = ApiKey.issue(inbox=inbox, user=user)
    headers = {"Authorization": f"Bearer {open_session(client, secret).json()['token']}"}
    yesterday = timezone.now() - timedelta(days=1)
    ApiKey.objects.update(last_used_at=yesterday)
    times = []
    for _ in range(2):
        assert client.get("/masheev/api/conversations/", headers=headers).status_code == 200
        times.append(ApiKey.objects.get().last_used_at)
    assert yesterday < times[0] == times[1]
