"""Endpoints for a visitor who waits for staff."""

from uuid import UUID

from django.http import HttpResponse
from rest_framework.request import Request

from .. import engine
from ..protocol import http
from .base import SessionEndpoint
from .responses import json_response


class WaitingView(SessionEndpoint):
    def get(self, request: Request, conversation_id: UUID) -> HttpResponse:
        return json_response(self.call(engine.read_waiting, conversation_id))


class ContactView(SessionEndpoint):
    def post(self, request: Request, conversation_id: UUID) -> HttpResponse:
        return json_response(self.call(engine.leave_address, conversation_id, self.body(http.ContactRequest)))


class SeenView(SessionEndpoint):
    def post(self, request: Request, conversation_id: UUID) -> HttpResponse:
        return json_response(self.call(engine.report_seen, conversation_id, self.body(http.Seen).seq))
