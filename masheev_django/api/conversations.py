"""Endpoints for conversations and their turns."""

from typing import Any
from uuid import UUID

from django.http import HttpResponse
from rest_framework.request import Request

from .. import engine
from ..protocol import http
from ..protocol.client_frames import NewMessage
from .base import SessionEndpoint
from .responses import json_response
from .waiting_requests import allowed_wait


class TurnEndpoint(SessionEndpoint):
    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        self.asked = self.query(http.TurnQuery)  # before anything changes

    def turn(self, receipt: engine.Receipt, status: int = 200) -> HttpResponse:
        session = self.session

        async def answer() -> HttpResponse:
            turn = await engine.wait_for_turn(session, receipt.conversation_id, receipt.turn_id, seconds)
            return json_response(turn, status)

        with allowed_wait(self.request, session, self.asked.wait) as seconds:
            return self.defer(answer, status)


class ConversationsView(TurnEndpoint):
    def get(self, request: Request) -> HttpResponse:
        asked = self.query(http.PageQuery)
        return json_response(self.call(engine.list_conversations, asked.page, asked.page_size))

    def post(self, request: Request) -> HttpResponse:
        earlier, message = self.body(http.NewConversation).split()
        return self.turn(self.call(engine.start_conversation, message, earlier=earlier), 201)


class ConversationView(SessionEndpoint):
    def get(self, request: Request, conversation_id: UUID) -> HttpResponse:
        return json_response(self.call(engine.read_transcript, conversation_id))

    def delete(self, request: Request, conversation_id: UUID) -> HttpResponse:
        with self.as_visitor():
            engine.run_command(engine.delete_conversation, conversation_id, self.session)
        return HttpResponse(status=204)


class TurnView(TurnEndpoint):
    def get(self, request: Request, conversation_id: UUID) -> HttpResponse:
        return self.turn(engine.Receipt(conversation_id, self.asked.turn_id))


class MessagesView(TurnEndpoint):
    def post(self, request: Request, conversation_id: UUID) -> HttpResponse:
        return self.turn(self.call(engine.send_message, conversation_id, self.body(NewMessage)))


class ResumeView(TurnEndpoint):
    def post(self, request: Request, conversation_id: UUID) -> HttpResponse:
        asked = self.answering_body(http.Resume, conversation_id)
        if answer := asked.tool_result:
            return self.turn(self.call(engine.answer_call, conversation_id, answer.as_frame()))
        return self.turn(self.call(engine.decide_as_visitor, conversation_id, asked.approval))


class ArrivedView(TurnEndpoint):
    def post(self, request: Request, conversation_id: UUID) -> HttpResponse:
        return self.turn(self.call(engine.report_arrival, conversation_id, self.body(http.Arrival)))


class WithdrawView(TurnEndpoint):
    def post(self, request: Request, conversation_id: UUID) -> HttpResponse:
        asked = self.body(http.Withdrawal)
        return self.turn(self.call(engine.withdraw_request, conversation_id, asked.approval_id))


class StopView(TurnEndpoint):
    def post(self, request: Request, conversation_id: UUID) -> HttpResponse:
        return self.turn(self.call(engine.request_stop, conversation_id))


class RetryView(TurnEndpoint):
    def post(self, request: Request, conversation_id: UUID) -> HttpResponse:
        asked = self.body(http.RetryRequest)
        return self.turn(self.call(engine.retry_turn, conversation_id, asked.consented))


class RegenerateView(TurnEndpoint):
    def post(self, request: Request, conversation_id: UUID) -> HttpResponse:
        return self.turn(self.call(engine.regenerate, conversation_id, self.body(http.Regeneration)))


class EventsView(SessionEndpoint):
    def get(self, request: Request, conversation_id: UUID) -> HttpResponse:
        session, asked = self.session, self.query(http.EventsQuery)

        async def answer() -> HttpResponse:
            frames, seq = await engine.wait_for_events(session, conversation_id, asked)
            return json_response({"events": frames, "seq": seq})

        with allowed_wait(request, session, asked.wait) as asked.wait:
            return self.defer(answer)


class ProgressView(SessionEndpoint):
    def post(self, request: Request, conversation_id: UUID) -> HttpResponse:
        asked = self.body(http.Progress)
        self.call(engine.report_progress, conversation_id, asked.execution_id, asked.message)
        return HttpResponse(status=204)


class RatingView(SessionEndpoint):
    def post(self, request: Request, conversation_id: UUID) -> HttpResponse:
        asked = self.body(http.Rating)
        self.call(engine.rate_message, conversation_id, asked.message_id, asked.rating, asked.comment)
        return HttpResponse(status=204)


class HandoffView(SessionEndpoint):
    def post(self, request: Request, conversation_id: UUID) -> HttpResponse:
        self.call(engine.request_handoff, conversation_id, self.body(http.HandoffRequest).requested)
        return HttpResponse(status=204)
