"""A page sends its cookies with every request, and its token in a header of our own."""

import pytest
from django.contrib.sessions.models import Session as DjangoSession

pytestmark = pytest.mark.django_db

LIST = "/masheev/api/conversations/"


def open_session(client, **headers):
    return client.post("/masheev/api/sessions/", {"inboxId": "default"}, "application/json", headers=headers)


def own(token):
    return {"X-Masheev-Token": token}


def test_only_the_token_says_who_is_asking(client, user):
    guest = open_session(client).json()["token"]
    client.post(LIST, {}, "application/json", headers=own(guest))
    client.force_login(user)
    member = open_session(client).json()["token"]

    assert client.get(LIST, headers=own(member)).json()["count"] == 0
    assert client.get(LIST, headers=own(guest) | {"Authorization": f"Bearer {member}"}).json()["count"] == 1
    for headers in ({}, own("none"), own("none") | {"Authorization": f"Bearer {member}"}):
        assert client.get(LIST, headers=headers).json()["code"] == "no_token"


def test_a_proxys_authorization_is_not_taken_for_the_pages(client):
    proxy = {"Authorization": "Bearer the-proxy's-own"}
    assert open_session(client, **proxy).status_code == 401
    assert open_session(client, **proxy, **own("none")).status_code == 201


def test_a_refused_token_gets_no_401_which_would_cost_the_browser_its_proxys_password(client):
    refused = client.get(LIST, headers=own("mshs_wrong"))
    assert (refused.status_code, refused["WWW-Authenticate"]) == (403, "Bearer")
    assert refused.json()["code"] == "session_ended"


def note_activity(get_response):
    def respond(request):
        request.session["last"] = request.path
        return get_response(request)

    return respond


@pytest.mark.parametrize("path", [LIST, "/masheev/api/inboxes/default/"])
def test_a_request_in_the_background_does_not_save_djangos_session(client, user, settings, path):
    settings.SESSION_SAVE_EVERY_REQUEST = True
    settings.MIDDLEWARE = [*settings.MIDDLEWARE, f"{__name__}.note_activity"]
    client.force_login(user)
    token = open_session(client).json()["token"]
    before = DjangoSession.objects.values().get()

    response = client.get(path, headers=own(token))
    assert (response.status_code, list(response.cookies)) == (200, [])
    assert DjangoSession.objects.values().get() == before
