"""Uses the released product, and writes down its tables and its answers. `record.py` runs this."""

import gzip
import json
import re
import threading
from contextlib import contextmanager
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import time_machine
from django.apps import apps
from django.contrib.auth.models import Permission, User
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

import masheev_django
from masheev_django import Chat
from masheev_django.models import ApiKey, Approval, Inbox, Message
from tests.admin.pages import Page, read, save_inbox, submit, url
from tests.api.client import PICK, ok
from tests.providers import wire
from tests.support import call, say

from .database import PATH
from .reading import RETIRED_PRICES, aliases, caller_with, linked_ids, seen_by_model, signed_in
from .scenes import Scenes

TABLES = [
    "auth.User",
    "sessions.Session",
    *(f"masheev.{name}" for name in ("Inbox", "InboxTool", "ApiKey", "Session", "Counter")),
    *(f"masheev.{name}" for name in ("Conversation", "Message", "ToolCall", "Approval", "Event")),
]
PERMISSIONS = {"sam": ["decide_approval", "reply_conversation"]}
INBOXES = {
    "local": "local:7b",
    "reasoner": "reasoner",
    "claude": "claude",
    "archive": "retired",
    "strict": "default",
}
THINKING = wire.block(
    0,
    {"type": "thinking", "thinking": "", "signature": ""},
    {"type": "thinking_delta", "thinking": "An echo is wanted."},
    {"type": "signature_delta", "signature": "c2lnbmVk"},
)
CACHED = {"prompt_tokens": 900, "completion_tokens": 40, "prompt_tokens_details": {"cached_tokens": 600}}
REASONING_STREAMS = {
    "reasoner": [
        wire.chunk(reasoning_content="I should echo.")
        + wire.call("echo", '{"text": "why"}', index=0, id="a", extra_content={"google": {"sign": "c2ln"}})
        + wire.chunk("tool_calls")
        + wire.DONE,
        wire.chunk("stop", content="Reasoned it out.") + wire.data({"usage": CACHED}) + wire.DONE,
    ],
    "claude": [
        wire.opening(cache_creation_input_tokens=700)
        + THINKING
        + wire.text_block(1, "Let me check.")
        + wire.tool_block(2, "echo", '{"text": "why"}')
        + wire.closing("tool_use"),
        wire.opening(cache_read_input_tokens=700)
        + wire.text_block(0, "Thought it through.")
        + wire.closing(),
    ],
}


@contextmanager
def streaming(streams):
    """Gives the address of a server that answers each request with the next of these bodies."""
    streams = iter(streams)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            self.wfile.write(next(streams))

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@contextmanager
def rolled_back():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


def set_up_inboxes(admin, user):
    for slug, alias in INBOXES.items():
        Inbox.objects.create(slug=slug, model=alias).tools.create(name="echo", enabled=True)
    looks = {"instructions": "You help with orders.", "greeting": "Hi!", "accent_color": "#336699"}
    limits = {"handoff_allowed": "on", "tokens_per_day": "4000000", "tool-refund-enabled": False}
    save_inbox(admin, Inbox.objects.get(slug="default"), looks | limits)
    strict = Inbox.objects.get(slug="strict")
    Chat("strict", user, tools=[PICK, PICK | {"name": "theme", "description": "Change the theme."}]).send(
        "Hi"
    )
    overrides = {
        "tool-send_note-enabled": "on",
        "tool-send_note-approval": "staff",
        "tool-echo-description": "Say it back.",
        "tool-echo-timeout": "7.5",
        "tool-theme-enabled": "true",
        "client_tools": "listed",
        "list_client_tools": "not_offered_yet",
    }
    save_inbox(admin, strict, overrides)


def issue_key(admin, name):
    page = Page(
        submit(admin, url("apikey_add"), {"name": name, "acts_as": "robot", "inbox": default_inbox()})
    )
    return re.search(r"mshk_\S{43}", page.text)[0]


def default_inbox():
    return Inbox.objects.get(slug="default").pk


def chat_in_process(model, configure, user):
    """Returns the `Chat`s to keep, by name, each with its inbox."""
    chats = {}
    for days in (40, 3, 1):
        with time_machine.travel(timezone.now() - timedelta(days=days)):
            for inbox in ("default", "local", "archive"):
                model.script(say(f"From {days} days ago.", usage=(1000 * days + len(inbox), 7 * days)))
                (chat := Chat(inbox, user)).send("Any news?")
                chats[f"old, in {inbox}"] = chat, inbox
    with time_machine.travel(timezone.now() - timedelta(hours=1)):
        model.script(call("send_note", to="Al"))
        (chat := Chat(user=user)).send("Write to Al.")
    model.script("That ran out of time.")
    assert chat.refresh().tools[0].state == "expired"
    chats["expired approval"] = chat, "default"

    for alias, provider in ("reasoner", "openai"), ("claude", "anthropic"):
        with streaming(REASONING_STREAMS[alias]) as address:
            configure(MODELS={alias: {"PROVIDER": provider, "MODEL": alias, "BASE_URL": address}})
            chat = Chat(alias, user)
            assert chat.send("Think first.").status == "done"
        chats[f"{provider} reasoning"] = chat, alias

    configure(LIMITS={"CONTEXT_TOKENS": 1500})
    chat = Chat(user=user)
    for number in range(6):
        model.script(call("echo", text=f"part {number}"), f"Read part {number}.")
        chat.send(f"Part {number}: {'words ' * 130}")
    assert chat.conversation.window_start
    configure(LIMITS={"CONTEXT_TOKENS": 32_000})
    return chats | {"trimmed": (chat, "default")}


def dump_tables():
    tables = {}
    for label in TABLES:
        model = apps.get_model(label)
        columns = [field.name for field in model._meta.concrete_fields]
        tables[label] = {"columns": columns, "rows": list(model.objects.order_by("pk").values_list(*columns))}
    return tables


def api_answers(conversation_id, token):
    """Each path under `api/` that tells of a conversation, with its answer."""
    in_turns = Q(turn_id__isnull=False) | Q(position=None)
    asked = Message.objects.filter(in_turns, conversation=conversation_id, role__in=["user", "notice"])
    turns = [f"turn/?wait=0&turnId={key}" for key in asked.values_list("pk", flat=True)]
    paths = [f"conversations/{conversation_id}/{path}" for path in ["", "events/", "turn/?wait=0", *turns]]
    return {path: ok(caller_with(token).request("get", path)) for path in paths}


def transcript_facts(admin, conversation_id):
    """What the admin's transcript adds to the API's: usage, failures, authors and the engine's notes."""
    text = read(admin, "conversation_change", conversation_id)
    facts = r"Tokens [\d,]+ in, [\d,]+ out|[\d,]+ tokens in, [\d,]+ out|[\d,]+ ms|sam \(staff\)|model_\w+"
    stored = Message.objects.filter(conversation=conversation_id).values_list("content", flat=True)
    return re.findall(facts, text) + [" ".join(content.split()) for content in stored if content]


def usage_facts(admin, inbox):
    text = read(admin, "inbox_usage", inbox.pk, days=90)
    totals = r"Conversations \d+|Tokens [\d,]+|[\d,]+ in, [\d,]+ out|Cost [\d,.]+|Budget left today [\d,]+"
    days = re.findall(r"\w+\.? \d+, \d{4} \d+ [\d,]+ [\d,]+ [\d,.]+", text.partition("Figures by day")[2])
    assert len(days) == 90
    return re.findall(totals, text) + days


def admin_answers(admin, users):
    filters = ["", "waiting", "person", "taken", "failed", "unknown", "thumbs-down"]
    lists = [("conversation_changelist", {"show": show}) for show in filters]
    lists += [("conversation_changelist", {"q": words}) for words in ("lucky", "grant_credit", "ada")]
    lists += [("approval_changelist", {"show": show}) for show in ("", "all", "approved", "declined")]
    decisions = r"Decision \w+(?: by \w+)?|Reason Not this month\.|Outcome Succeeded"
    return {
        "lists": [[page, query, linked_ids(admin, page, **query)] for page, query in lists],
        "approvals": {
            str(each.pk): [each.sentence, *re.findall(decisions, read(admin, "approval_change", each.pk))]
            for each in Approval.objects.all()
        },
        "exports": {
            visitor: admin.post(url("conversation_visitor_export"), {"visitor": visitor}).json()
            for visitor in (f"user:{user.pk}" for user in users.values())
        },
        "inboxes": {
            inbox.slug: {
                "id": inbox.pk,
                "usage": usage_facts(admin, inbox),
                "form": Page(admin.get(url("inbox_change", inbox.pk))).filled({"csrfmiddlewaretoken": False}),
            }
            for inbox in Inbox.objects.all()
        },
    }


def test_record(serve, model, configure, settings, admin_client):
    assert Path(masheev_django.__file__).is_relative_to(Path.cwd())
    models = aliases(model.settings) | {"retired": model.settings | {"PRICES": RETIRED_PRICES}}
    configure(MODELS=models)
    users = {name: User.objects.create_user(name, password="password") for name in ("ada", "grace", "robot")}
    sam = User.objects.create_user("sam", is_staff=True)
    sam.user_permissions.set(Permission.objects.filter(codename__in=PERMISSIONS["sam"]))
    set_up_inboxes(admin_client, users["ada"])
    keys = {name: issue_key(admin_client, name) for name in ("live", "revoked")}
    chats = chat_in_process(model, configure, users["ada"])
    with_context = Chat(user=users["ada"], context={"tenant": "north"})
    with_context.send("From the north.")
    Inbox.objects.filter(slug="archive").update(model="default")

    limits = {"MESSAGES_PER_MINUTE": 500, "SESSIONS_PER_MINUTE": 500, "VISITORS_PER_HOUR": 500}
    server = serve(MASHEEV={"MODELS": models, "LIMITS": limits})
    scenes = Scenes(server, model, signed_in("sam"), users, keys["live"])
    for name, (chat, inbox) in chats.items():
        scenes.visitor(name, "ada", inboxId=inbox).conversation_id = str(chat.conversation_id)
    ended = {
        "signed out": server.visitor(users["ada"]),
        "revoked key": server.visitor(headers={"Authorization": f"Bearer {keys['revoked']}"}),
    }
    ended["signed out"].http.get(f"{server.url}/logout/")
    admin_client.post(url("apikey_revoke", ApiKey.objects.get(name="revoked").pk))
    other_page = server.visitor(users["ada"]).token
    scenes.answered()
    scenes.failed_and_stopped()
    scenes.handoffs()
    scenes.settled_approvals()
    scenes.waiting()
    sdk_turn = scenes.standing_session()
    scenes.killed()

    at = timezone.now()
    recording = {
        "at": at,
        "secretKey": settings.SECRET_KEY,
        "tables": dump_tables(),
        "permissions": PERMISSIONS,
        "keys": keys,
        "endedTokens": {name: visitor.token for name, visitor in ended.items()},
        "sdkTurn": sdk_turn,
        "withContext": with_context.conversation_id,
        "conversations": {},
    }
    for name, visitor in scenes.visitors.items():
        reader = other_page if name.startswith("offered") else visitor.token
        kept = {"id": visitor.conversation_id, "token": visitor.token, "reader": reader}
        with time_machine.travel(at, tick=False), rolled_back():
            kept["answers"] = api_answers(visitor.conversation_id, reader)
            listing = "conversations/?pageSize=100"
            kept["answers"][listing] = ok(caller_with(reader).request("get", listing))
            kept["admin"] = transcript_facts(admin_client, visitor.conversation_id)
        with time_machine.travel(at + timedelta(seconds=20)), rolled_back():
            kept["seenByModel"] = seen_by_model(caller_with(visitor.token, visitor.conversation_id))
        recording["conversations"][name] = kept
    with time_machine.travel(at, tick=False):
        recording["admin"] = admin_answers(admin_client, users)
    PATH.write_bytes(
        gzip.compress(json.dumps(recording, default=str, separators=(",", ":")).encode(), mtime=0)
    )
