"""What the buttons and boxes on a conversation's page do. Each answers the page's script, or a plain form."""

from collections.abc import Callable
from functools import partial
from typing import Any

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect
from django.urls import URLPattern
from django.utils.translation import gettext

from ... import desk
from ...errors import BadInput, MasheevError
from ...models import Conversation
from ..conversations import page
from ..shared.base import (
    READ,
    WRITE,
    RecordAdmin,
    has_permission,
    is_from_script,
    operator,
    origin_of,
    require,
)
from ..shared.forms import MessageForm
from . import colleagues, presence

_Admin = RecordAdmin[Conversation]
# It does one thing, and returns the line for the admin's log.
_Action = Callable[[_Admin, HttpRequest, Conversation], str]


def urls(admin: _Admin) -> list[URLPattern]:
    actions: dict[str, _Action] = {
        "reply": _reply,
        "note": _note,
        "assign": _assign,
        "take-over": _take_over,
        "hand-back": _hand_back,
        "resolve": _resolve,
        "check": _check,
    }
    return [
        *(
            admin.route(f"<object_id>/{name}/", partial(_run, admin, act), WRITE)
            for name, act in actions.items()
        ),
        admin.route("<object_id>/draft/", partial(_draft, admin), WRITE),
        admin.route("<object_id>/colleagues/", partial(_list_colleagues, admin), READ),
        admin.route("<object_id>/presence/", partial(_mark_presence, admin), WRITE),
    ]


def _run(admin: _Admin, action: _Action, request: HttpRequest, object_id: str) -> HttpResponse:
    require(has_permission(request, "reply_conversation"))
    conversation = admin.find(request, object_id)
    try:
        admin.log_change(request, conversation, action(admin, request, conversation))
    except MasheevError as error:
        return _refuse(admin, request, object_id, error)
    if is_from_script(request):
        return JsonResponse({})
    if action is _reply or not (typed := request.POST.get("content")):
        return redirect(admin.url("conversation_change", conversation.pk))
    return page.record(admin, request, admin.find(request, object_id), typed)


def _refuse(admin: _Admin, request: HttpRequest, object_id: str, error: MasheevError) -> HttpResponse:
    conversation = admin.find(request, object_id)  # a 404 if it has just been deleted
    if is_from_script(request):
        return JsonResponse({"error": str(error.message)})
    admin.message_user(request, error.message, messages.ERROR)
    return page.record(admin, request, conversation, request.POST.get("content", ""))


def _draft(admin: _Admin, request: HttpRequest, object_id: str) -> HttpResponse:
    require(has_permission(request, "reply_conversation"))
    conversation = admin.find(request, object_id)
    try:
        draft = desk.draft_reply(conversation, by=operator(request))
    except MasheevError as error:
        return _refuse(admin, request, object_id, error)
    admin.log_change(request, conversation, gettext("Asked for a drafted reply."))
    if is_from_script(request):
        return JsonResponse({"draft": draft})
    return page.record(admin, request, conversation, f"{request.POST.get('content', '')}\n{draft}".strip())


def _as_seen(request: HttpRequest) -> dict[str, Any]:
    seen = request.POST.get("seen", "")
    return {"by": operator(request), "seen": int(seen) if seen.isdecimal() and len(seen) < 10 else None}


def _typed(request: HttpRequest, name: str) -> dict[str, Any]:
    form = MessageForm({"content": request.POST.get(name, "")})
    if not form.is_valid():
        raise BadInput("bad_message", str(form.errors["content"][0]))
    return {"text": form.cleaned_data["content"], "key": request.POST.get("key", "")}


def _reply(admin: _Admin, request: HttpRequest, conversation: Conversation) -> str:
    desk.reply(conversation, **_as_seen(request), **_typed(request, "content"), origin=origin_of(request))
    return gettext("Replied.")


def _note(admin: _Admin, request: HttpRequest, conversation: Conversation) -> str:
    desk.note(conversation, by=operator(request), **_typed(request, "note"))
    return gettext("Wrote a private note.")


def _assign(admin: _Admin, request: HttpRequest, conversation: Conversation) -> str:
    if not (key := request.POST.get("to")):
        desk.assign(conversation, to=None, **_as_seen(request))
        return gettext("Unassigned.")
    if not (user := colleagues.find_colleague(admin.admin_site, request, conversation, key)):
        raise BadInput("bad_assignee", gettext("That person may not reply to this conversation."))
    desk.assign(conversation, to=user, **_as_seen(request))
    return gettext("Assigned to %(name)s.") % {"name": user.get_username()}


def _take_over(admin: _Admin, request: HttpRequest, conversation: Conversation) -> str:
    desk.take_over(conversation, **_as_seen(request))
    return gettext("Took over.")


def _hand_back(admin: _Admin, request: HttpRequest, conversation: Conversation) -> str:
    desk.hand_back(conversation, **_as_seen(request))
    return gettext("Handed back to the assistant.")


def _resolve(admin: _Admin, request: HttpRequest, conversation: Conversation) -> str:
    desk.resolve(conversation, **_as_seen(request))
    return gettext("Resolved.")


def _check(admin: _Admin, request: HttpRequest, conversation: Conversation) -> str:
    try:
        call = conversation.calls.only("name", "conversation").filter(pk=request.POST.get("call", "")).first()
    except ValidationError:
        call = None
    if call is None:
        raise BadInput("unknown_call", gettext("This conversation has no such call."))
    desk.mark_checked(call, by=operator(request))
    return gettext("Checked the outcome of %(tool)s.") % {"tool": call.name}


def _list_colleagues(admin: _Admin, request: HttpRequest, object_id: str) -> HttpResponse:
    require(has_permission(request, "reply_conversation"))
    conversation = admin.find(request, object_id)
    return admin.render(
        request,
        "conversation/colleagues",
        gettext("Assign to a colleague"),
        conversation,
        conversation=conversation,
        colleagues=colleagues.who_may_reply(admin.admin_site, request, conversation),
    )


def _mark_presence(admin: _Admin, request: HttpRequest, object_id: str) -> HttpResponse:
    require(has_permission(request, "reply_conversation"))
    presence.mark(request, admin.find(request, object_id).pk, request.POST.get("state", ""))
    return HttpResponse(status=204)
