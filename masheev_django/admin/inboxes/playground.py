"""The "Try it" page, where an operator chats with an inbox and sees what each call did."""

from collections.abc import Callable
from typing import Any

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils.translation import gettext

from ... import engine
from ...errors import MasheevError
from ...models import Conversation, Inbox, Session
from ...protocol.client_frames import Decision, NewMessage
from ...protocol.reading import validated
from ..shared.base import OperatorAdmin, is_from_script, operator, operator_caller, require
from ..shared.forms import MessageForm
from ..shared.transcript import Transcript, render_if_changed


def page(admin: OperatorAdmin[Inbox], request: HttpRequest, object_id: str) -> HttpResponse:
    inbox, conversation = _find(admin, request, object_id)
    is_button = conversation is not None and bool(
        request.POST.keys() & {"approve", "decline", "stop", "hand_back"}
    )
    form = MessageForm(request.POST if request.method == "POST" and not is_button else None)
    if is_button or form.is_valid():
        try:
            receipt = _as_operator(request, inbox, _action(request, conversation, form))
        except MasheevError as error:
            if is_from_script(request):
                return JsonResponse({"error": str(error.message)})
            admin.message_user(request, error.message, messages.ERROR)
        else:
            if conversation is None:
                admin.log_change(request, inbox, gettext("Tried it."))
            address = f"{request.path}?conversation={receipt.conversation_id}"
            if is_from_script(request):
                return JsonResponse({} if conversation else {"location": address})
            return redirect(address)
    return _render(admin, request, "try", inbox, conversation, form=form)


def live(admin: OperatorAdmin[Inbox], request: HttpRequest, object_id: str) -> HttpResponse:
    inbox, conversation = _find(admin, request, object_id)
    if conversation is None:
        raise Http404
    return render_if_changed(
        request, conversation, lambda: _render(admin, request, "try_live", inbox, conversation)
    )


def _find(
    admin: OperatorAdmin[Inbox], request: HttpRequest, object_id: str
) -> tuple[Inbox, Conversation | None]:
    require(admin.has_change_permission(request))
    inbox = admin.find(request, object_id)
    if not (conversation_id := request.GET.get("conversation")):
        return inbox, None
    own = Conversation.objects.filter(inbox=inbox, user=operator(request)).select_related("user")
    try:
        return inbox, get_object_or_404(own, pk=conversation_id)
    except ValidationError:
        raise Http404 from None


def _render(
    admin: OperatorAdmin[Inbox],
    request: HttpRequest,
    template: str,
    inbox: Inbox,
    conversation: Conversation | None,
    **context: Any,
) -> HttpResponse:
    return admin.render(
        request,
        f"inbox/{template}",
        gettext("Try it"),
        inbox,
        inbox=inbox,
        conversation=conversation,
        transcript=conversation and Transcript(request, conversation, with_notes=False),
        in_playground=True,
        **context,
    )


def _action(
    request: HttpRequest, conversation: Conversation | None, form: MessageForm
) -> Callable[[Session], engine.Receipt]:
    if form.is_bound:
        message = validated(NewMessage, form.cleaned_data)
        if conversation is None:
            return lambda session: engine.start_conversation(session, message, is_trial=True)
        return lambda session: engine.send_message(session, conversation.pk, message)
    assert conversation is not None
    if "stop" in request.POST:
        return lambda session: engine.request_stop(session, conversation.pk)
    if "hand_back" in request.POST:
        return lambda session: _back_to_assistant(session, conversation)
    approved = "approve" in request.POST
    approval_id = request.POST["approve" if approved else "decline"]
    decision = validated(Decision, {"approval_id": approval_id, "approved": approved})
    return lambda session: engine.decide_as_visitor(session, conversation.pk, decision)


def _back_to_assistant(session: Session, conversation: Conversation) -> engine.Receipt:
    engine.request_handoff(session, conversation.pk, False)
    return engine.Receipt(conversation.pk, None)


def _as_operator(
    request: HttpRequest, inbox: Inbox, act: Callable[[Session], engine.Receipt]
) -> engine.Receipt:
    """Runs `act` in a new session of the operator's, without waiting for the answer."""
    caller = operator_caller(request)
    return engine.run_command(lambda: act(engine.open_session(inbox, caller)[0]))
