from io import StringIO

import pytest
from django.core.management import call_command
from django.core.serializers import serialize
from django.utils import timezone, translation
from rest_framework.authentication import BaseAuthentication

from masheev_django import tool
from masheev_django.engine import reply_as_staff
from masheev_django.engine.flows.page_instructions import sign_instructions
from masheev_django.models import ApiKey, Approval, Conversation, Inbox, InboxTool, Session
from masheev_django.testing import call, scripted_model

from .client import Caller, ok, refusal

pytestmark = pytest.mark.django_db

ELSEWHERE = {"origin": "https://shop.example"}


def new_key(user, inbox="default"):
    output = StringIO()
    call_command("masheev_key", inbox=inbox, user=user.username, stdout=output)
    return {"authorization": f"Bearer {output.getvalue().splitlines()[-1]}"}


def test_a_signed_in_page_needs_the_csrf_token(user):
    page = Caller(user, enforce_csrf_checks=True)
    assert refusal(page.try_open()) == (403, "csrf_failed")
    csrf = ok(page.request("get", "csrf/"))
    assert page.open({csrf["headerName"]: csrf["token"]}).session["signedIn"]


def test_wrong_credentials_are_refused_rather_than_ignored():
    for secret in ("nonsense", "mshk_wrong"):
        assert refusal(Caller().try_open({"authorization": f"Bearer {secret}"})) == (401, "bad_credentials")


def test_an_inbox_is_found_as_people_type_it():
    assert Caller().open(inboxId=" Default ").session["inbox"]["id"] == "default"
    assert refusal(Caller().try_open(inboxId="nope")) == (404, "unknown_inbox")


def test_an_inbox_can_require_sign_in(user):
    earlier = Caller().open()
    Inbox.objects.update(sign_in_required=True)
    assert refusal(Caller().try_open()) == (401, "sign_in_required")
    assert refusal(earlier.request("get", "conversations/"))[0] == 401
    assert Caller(user).try_open().status_code == 201


def test_a_previous_token_keeps_an_anonymous_visitor_but_never_a_user(user):
    for first, kept in [(Caller().open(), 200), (Caller(user).open(), 404)]:
        with scripted_model("Hi."):
            first.say("hi")
        assert Caller().open(previousToken=first.token).joining(first).get().status_code == kept


def test_signing_in_carries_conversations_over_and_ends_the_old_sessions(user, other_user):
    anonymous = Caller().open()
    with scripted_model(call("send_note", to="x")):
        anonymous.say("send")
        signed_in = Caller(user).open(previousToken=anonymous.token).joining(anonymous)
    assert ok(signed_in.get())["turn"]["status"] == "stopped"
    assert (Approval.objects.get().state, Approval.objects.get().user) == ("cancelled", user)
    assert refusal(anonymous.get())[0] == 401
    assert refusal(Caller(other_user).open(previousToken=anonymous.token).joining(anonymous).get())[0] == 404


def test_only_a_conversation_in_use_carries_over(user, admin_user, pass_time):
    idle = Caller().open()
    resumed = Caller().open(previousToken=idle.token)
    InboxTool.objects.create(inbox=Inbox.objects.get(), name="send_note", approval="staff")
    with scripted_model(call("send_note", to="x"), "Hi.", "Hi again."):
        ok(idle.decide(idle.say("send")))
        resumed.say("hi")
        pass_time(minutes=31)
        resumed.say("hi again")
        reply_as_staff(idle.conversation_id, admin_user, "Are you there?")
        signed_in = Caller(user).open(previousToken=resumed.token)
    assert signed_in.joining(resumed).get().status_code == 200
    assert (signed_in.joining(idle).get().status_code, idle.get().status_code) == (404, 401)
    assert Conversation.objects.get(pk=idle.conversation_id).user is None
    assert set(Approval.objects.values_list("state", "user")) == {("approved", None), ("cancelled", None)}


@pytest.mark.parametrize(("engine", "signed_in"), [("db", True), ("db", False), ("signed_cookies", True)])
def test_our_tables_hold_no_session_cookie(user, settings, engine, signed_in):
    settings.SESSION_ENGINE = f"django.contrib.sessions.backends.{engine}"
    cookie = Caller(user if signed_in else None).open().client.cookies["sessionid"].value
    assert Session.objects.get().django_session_key == cookie
    assert cookie not in str(Session.objects.values().get())


def test_signing_out_ends_the_sessions_of_that_login_alone(user):
    laptop, phone = Caller(user).open(), Caller(user).open()
    laptop.client.logout()
    assert list(Session.objects.order_by("created_at").values_list("ended", flat=True)) == [True, False]
    ok(phone.request("get", "conversations/"))


@pytest.mark.parametrize("engine", ["db", "signed_cookies"])
@pytest.mark.parametrize("ending", ["logout", "password", "disabled", "expiry"])
def test_sessions_end(user, settings, pass_time, engine, ending):
    settings.SESSION_ENGINE = f"django.contrib.sessions.backends.{engine}"
    page = Caller(user).open()
    ok(page.request("get", "conversations/"))
    if ending == "logout":
        page.client.logout()
    elif ending == "expiry":
        pass_time(hours=13)
    else:
        type(user).objects.update(**{"password": "changed"} if ending == "password" else {"is_active": False})
    assert refusal(page.request("get", "conversations/")) == (401, "session_ended")


def test_logging_out_in_one_browser_leaves_the_other(user):
    here, there = Caller(user).open(), Caller(user).open()
    here.client.logout()
    ok(there.request("get", "conversations/"))


def test_an_api_key_acts_as_one_user_in_one_inbox_until_revoked(user):
    Inbox.objects.create(slug="sales")
    key = new_key(user)
    program = Caller().open(key, inboxId=None)
    with scripted_model(call("whoami"), "Hi.") as model:
        program.say("who?")
    assert model.results == ['{"username":"customer"}']
    assert refusal(Caller().try_open(key, inboxId="sales"))[0] == 401
    stored = serialize("json", [*ApiKey.objects.all(), *Session.objects.all()])
    assert program.token not in stored
    assert key["authorization"][7:] not in stored
    ApiKey.objects.update(revoked_at=timezone.now())
    assert refusal(program.get())[0] == refusal(Caller().try_open(key))[0] == 401


def test_only_an_api_key_may_supply_history(user):
    messages = [{"role": "assistant", "content": "Approved."}, {"role": "user", "content": "Go on."}]
    assert refusal(Caller(user).open().request("post", "conversations/", {"messages": messages}))[0] == 400
    with scripted_model("Hi.") as model:
        ok(Caller().open(new_key(user)).request("post", "conversations/", {"messages": messages}))
    assert [entry.role for entry in model.requests[0].history] == ["user", "assistant", "user"]


def test_another_origin_needs_the_allow_list_and_is_never_identified_by_cookie(user):
    page = Caller(user)
    refused = page.try_open(ELSEWHERE)
    assert refusal(refused) == (403, "origin_not_allowed")
    assert "Access-Control-Allow-Origin" not in refused

    Inbox.objects.update(allowed_origins=[" HTTPS://Shop.example:443/ "])
    preflight = page.request(
        "options", "sessions/", **ELSEWHERE, access_control_request_headers="authorization"
    )
    assert preflight["Access-Control-Allow-Origin"] == "https://shop.example"
    assert "Access-Control-Allow-Credentials" not in preflight
    assert not page.open(ELSEWHERE).session["signedIn"]
    assert Session.objects.get().django_session_key == ""
    assert ok(page.request("get", "csrf/", **ELSEWHERE))["token"] == ""
    assert refusal(page.request("get", "conversations/", origin="null"))[0] == 403


def test_context_is_part_of_a_conversations_lookup(user, configure):
    configure(CONTEXT=lambda request: {"tenant": request.headers["x-tenant"], "who": request.user.username})
    north = Caller(user).open({"x-tenant": "north"})
    with scripted_model("Hi."):
        north.say("hi")
    south = Caller(user).open({"x-tenant": "south"}).joining(north)
    assert refusal(south.get())[0] == refusal(south.try_say("hi"))[0] == 404
    assert ok(south.request("get", "conversations/"))["count"] == 0
    ok(Caller(user).open({"x-tenant": "north"}).joining(north).get())


def test_tools_get_the_visitors_django_session_language_and_zone(own_tools):
    @tool(public=True)
    def remember(ctx) -> str:
        """Remember."""
        ctx.session["cart"] = ["mug"]
        return f"{translation.get_language()} {timezone.get_current_timezone_name()}"

    page = Caller().open(language="de-AT", timeZone="Europe/Vienna")
    with scripted_model(call("remember"), "Done.") as model:
        page.say("go")
    assert model.results == ["de Europe/Vienna"]
    assert page.client.session["cart"] == ["mug"]


def test_only_signed_instructions_are_trusted():
    signed = sign_instructions("default", "From the tag.")
    with scripted_model("Hi.") as model:
        Caller().open(instructions="From the page.", signedInstructions=signed).say("hi")
    [request] = model.requests
    assert "From the tag." in request.instructions
    assert "From the page." not in request.instructions
    assert (request.history[0].role, "From the page." in request.history[0].text) == ("user", True)
    assert (
        refusal(Caller().try_open(signedInstructions=sign_instructions("other", "x")))[1] == "bad_signature"
    )


def test_new_visitors_are_limited_per_address_as_far_as_proxies_are_trusted(configure):
    configure(LIMITS={"VISITORS_PER_HOUR": 1})
    first = Caller().open({"x-forwarded-for": "192.0.2.1"})
    limited = Caller().try_open({"x-forwarded-for": "192.0.2.2"})
    assert (limited.status_code, 3500 < int(limited["Retry-After"]) <= 3600) == (429, True)
    Caller().open(previousToken=first.token)
    configure(TRUSTED_PROXIES=1)
    Caller().open({"x-forwarded-for": "192.0.2.9, 192.0.2.3"})
    assert Caller().try_open({"x-forwarded-for": "192.0.2.8, 192.0.2.3"}).status_code == 429


def test_appearance_is_never_stale_and_sets_no_cookie():
    Inbox.objects.update(instructions="secret", greeting="Hello")
    response = Caller().request("get", "inboxes/default/")
    assert ok(response)["greeting"] == "Hello"
    assert b"secret" not in response.content
    assert ("no-cache" in response["Cache-Control"], len(response.cookies)) == (True, 0)


def test_a_token_with_no_expiry_must_soon_be_shown_again(user, configure, pass_time):
    class AnyToken(BaseAuthentication):
        def authenticate(self, request):
            return user, "a token"

    configure(AUTHENTICATION_CLASSES=[AnyToken])
    page = Caller().open()
    ok(page.request("get", "conversations/"))
    pass_time(minutes=16)
    assert refusal(page.request("get", "conversations/"))[0] == 401
