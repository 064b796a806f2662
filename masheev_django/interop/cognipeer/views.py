"""The SDK opens no session, so each request is made in the one that its API key shares."""

from contextlib import closing
from functools import cached_property
from typing import Any, TypeVar
from uuid import UUID

from django.http import HttpResponse
from rest_framework.request import Request

from ... import engine
from ...api import origins
from ...api.base import Endpoint, VisitorEndpoint, bearer_token
from ...api.callers import identify
from ...api.responses import json_response
from ...api.waiting_requests import allowed_wait, require_place
from ...compat import django_request
from ...errors import BadInput, NotAuthenticated, NotFound, TooLarge
from ...models import ApiKey, Session, ToolCall
from ...protocol.reading import validated
from . import shapes

T = TypeVar("T")

WAIT_SECONDS = 55  # the SDK gives up after 60


class _KeyEndpoint(VisitorEndpoint):
    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        if request.method == "OPTIONS":
            return
        if not (bearer_token(request) or "").startswith(ApiKey.PREFIX):
            raise NotAuthenticated("bad_credentials", "The token must be a key from `manage.py masheev_key`.")
        caller = identify(django_request(request), foreign=self.foreign_origin is not None)
        assert caller.api_key
        inbox = caller.api_key.inbox
        named = request.headers.get("x-hook-id") or self._peer_id() or inbox.slug
        if named.strip().lower() != inbox.slug.lower():
            raise NotAuthenticated("bad_credentials", f"This API key is not for the inbox {named[:50]!r}.")
        origins.check_origin(inbox, self.foreign_origin)
        with self.on_behalf_of(engine.payer_of_caller(caller)):
            self.session = engine.run_command(engine.shared_key_session, caller)

    def _peer_id(self) -> str | None:
        return self.body(shapes.Addressed).peer_id

    @cached_property
    def _json(self) -> Any:
        return self.json_body()

    def body(self, shape: type[T]) -> T:
        return validated(shape, self._json)

    def turn(self, receipt: engine.Receipt, seconds: float, **more: Any) -> HttpResponse:
        session, seconds = self.session, min(seconds, WAIT_SECONDS)

        async def answer() -> HttpResponse:
            turn = await engine.wait_for_turn(session, receipt.conversation_id, receipt.turn_id, seconds)
            return json_response(shapes.turn_json(turn) | more)

        return self.defer(answer)


class CreateView(_KeyEndpoint):
    def post(self, request: Request) -> HttpResponse:
        session, asked = self.session, self.body(shapes.Create)
        earlier, message = asked.split()
        with closing(require_place(request, session)) as place:
            receipt = self.call(
                engine.start_conversation, message, earlier=earlier, instructions=asked.additional_context
            )
            return self.turn(
                receipt, place.seconds, created=True, peerId=session.inbox.slug, userId=str(session.user_id)
            )


class ListView(_KeyEndpoint):
    def post(self, request: Request) -> HttpResponse:
        asked = self.body(shapes.Listing)
        if asked.contact_id or asked.filter:  # ignoring them would show one contact another's conversations
            raise BadInput("not_supported", "contactId and filter are not supported. A key acts as one user.")
        return json_response(engine.run_command(_page, self.session, asked))


def _page(session: Session, asked: shapes.Listing) -> dict[str, Any]:
    mine = engine.conversations_of(session).order_by(*asked.ordering())
    rows = mine[(asked.page - 1) * asked.limit : asked.page * asked.limit]
    data = [shapes.conversation_json(row, session.inbox.slug) for row in rows]
    return {"data": data, "total": mine.count(), "page": asked.page, "limit": asked.limit}


class ConversationView(_KeyEndpoint):
    def get(self, request: Request, conversation_id: UUID) -> HttpResponse:
        conversation = engine.run_command(engine.own_conversation, self.session, conversation_id)
        return json_response(shapes.conversation_json(conversation, self.session.inbox.slug))


class MessagesView(_KeyEndpoint):
    def get(self, request: Request, conversation_id: UUID) -> HttpResponse:
        count = self.query(shapes.MessagesQuery).messages_count
        latest = self.call(engine.read_transcript, conversation_id).messages[-count:]
        return json_response([shapes.message_json(message, conversation_id) for message in latest])

    def post(self, request: Request, conversation_id: UUID) -> HttpResponse:
        asked = self.body(shapes.Send)
        message, notes = asked.message(), asked.additional_context
        with closing(require_place(request, self.session)) as place:
            receipt = self.call(engine.send_message, conversation_id, message, instructions=notes)
            return self.turn(receipt, place.seconds)


class ResumeView(_KeyEndpoint):
    def _peer_id(self) -> str | None:
        try:
            return super()._peer_id()
        except TooLarge:  # `post` refuses it, once there is a session whose call it can end
            return None

    def post(self, request: Request, conversation_id: UUID, message_id: str) -> HttpResponse:
        """`message_id` stays the same along a chain, so it is `executionId` that names the call."""
        answer = self.answering_body(shapes.Resume, conversation_id).tool_result
        self.session = engine.run_command(_claimant, self.session, answer.execution_id)
        # Never refused for want of a place: the tool has run, and the SDK would not send its result again.
        with allowed_wait(request, self.session, WAIT_SECONDS, can_ask_again=False) as seconds:
            return self.turn(self.call(engine.answer_call, conversation_id, answer.as_frame()), seconds)


def _claimant(session: Session, call_id: UUID) -> Session:
    """A key has a shared session for each address, and a result may come from another than the message."""
    claimed_by = ToolCall.objects.filter(pk=call_id).values("session_id")
    shared = Session.objects.filter(
        api_key=session.api_key, shared_by_key=True, context_key=session.context_key
    )
    other = shared.filter(pk__in=claimed_by).exclude(pk=session.pk).first()
    return engine.reauthenticate(other.pk) if other else session


class UnknownPathView(Endpoint):
    def initial(self, request: Request, *args: object, **kwargs: object) -> None:
        if request.method != "OPTIONS":
            raise NotFound(
                "not_found", "Only the SDK's conversation paths are served here, and ids are UUIDs."
            )
