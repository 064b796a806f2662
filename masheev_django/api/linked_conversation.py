"""The page behind the link in a mail, where a visitor reads one conversation and writes to staff."""

import secrets
from functools import cache
from typing import TYPE_CHECKING, Any
from uuid import UUID

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.utils import translation
from django.utils.decorators import method_decorator
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _
from django.views import View
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_protect

from .. import engine
from ..errors import MasheevError, NotFound
from ..models import Approval, Contact, Conversation, Session
from ..protocol.http import Transcript
from ..text import storable
from .callers import page_caller

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_COOKIE = "masheev_link"
_HEADERS = {"Referrer-Policy": "same-origin", "X-Frame-Options": "DENY", "X-Robots-Tag": "noindex"}


@method_decorator([login_not_required, never_cache, csrf_protect], name="dispatch")
class LinkedConversationView(View):
    """A guest's key is exchanged for a cookie by POST, so that a scanner which follows links uses nothing."""

    @classmethod
    def as_view(cls, **initkwargs: Any) -> Any:
        return engine.non_atomic(super().as_view(**initkwargs))

    def get(self, request: HttpRequest, conversation_id: UUID) -> HttpResponse:
        key = request.GET.get("key", "")
        held = key or request.COOKIES.get(_COOKIE, "")
        conversation = engine.run_command(engine.find_linked, conversation_id)
        contact = engine.run_command(engine.contact_for_key, conversation_id, held)
        user = getattr(request, "user", None)
        if conversation and conversation.user_id is not None and not (user and user.is_authenticated):
            from django.contrib.auth.views import redirect_to_login

            return redirect_to_login(request.get_full_path())
        language = contact.language if contact else ""
        with translation.override(language or translation.get_language()):
            try:
                if conversation is None or (conversation.user_id is None and contact is None):
                    raise NotFound("unknown_conversation", "")
                owner = None if conversation.user_id is None else user
                caller = page_caller(request, owner, contact.time_zone if contact else None)
                session = engine.link_session(conversation, caller)
                if key and contact:
                    return self._redeem(conversation, contact, key)
                return self._converse(conversation, session)
            except NotFound:
                gone = _("This link has expired, or is for someone else. The next answer brings a new one.")
                return self._page(404, problem=gone)
            except MasheevError as error:
                return self._page(error.status if error.status != 401 else 403, problem=error.message)

    post = get

    def _redeem(self, conversation: Conversation, contact: Contact, key: str) -> HttpResponse:
        request = self.request
        if request.method != "POST":
            return self._page(title=conversation.inbox.name, redeems=True)
        engine.run_command(engine.redeem_link, contact)
        response = HttpResponseRedirect(f"{request.path}#end", status=303)
        response.set_cookie(
            _COOKIE,
            key,
            max_age=engine.LINK_LIFETIME,
            path=request.path,
            secure=request.is_secure(),
            httponly=True,
            samesite="Lax",
        )
        return response

    def _converse(self, conversation: Conversation, session: Session) -> HttpResponse:
        request, status, problem = self.request, 200, ""
        content = request.POST.get("content", "").replace("\r\n", "\n")
        if request.method == "POST":
            client_id = storable(request.POST.get("id", ""))[:100]
            try:
                engine.run_command(engine.write_by_link, session, conversation.pk, content, client_id)
                return HttpResponseRedirect(f"{request.path}?sent={secrets.token_hex(2)}#end", status=303)
            except MasheevError as error:
                status, problem = error.status, error.message
        transcript, decided, waiting = engine.run_command(engine.read_by_link, session, conversation.pk)
        return self._page(
            status,
            title=conversation.inbox.name,
            entries=_entries(transcript, decided, conversation.inbox.agent_name),
            notice=waiting.notice,
            may_write=engine.may_write_by_link(session, conversation),
            client_id=secrets.token_hex(16),
            problem=problem,
        )

    def _page(self, status: int = 200, **context: Any) -> HttpResponse:
        typed = self.request.POST.get("content", "")  # which no refusal may lose
        response = render(
            self.request, "masheev/conversation.html", context | {"typed": typed}, status=status
        )
        for name, value in _HEADERS.items():
            response[name] = value
        return response


def _entries(transcript: Transcript, decided: list[Approval], agent_name: str) -> list[dict[str, Any]]:
    speakers = {"user": _("You"), "assistant": agent_name or _("Assistant"), "staff": _("Support team")}
    entries: list[dict[str, Any]] = [
        {
            "at": message.created_at,
            "role": message.role,
            "files": [file.name for file in message.attachments or ()],
            "speaker": speakers[message.role],
            "text": message.content
            if message.role == "user"
            else SafeString(_markdown().render(message.content)),
        }
        for message in transcript.messages
    ]
    entries += [
        {
            "at": each.decided_at,
            "role": "decision",
            "speaker": speakers["staff"],
            "text": engine.describe_decision(each),
        }
        for each in decided
    ]
    return sorted(entries, key=lambda entry: entry["at"])


@cache
def _markdown() -> "MarkdownIt":
    """Leaves HTML as text, and loads no image, whose address could carry what was said to another site."""
    from markdown_it import MarkdownIt

    return MarkdownIt("js-default", {"breaks": True}).disable("image")
