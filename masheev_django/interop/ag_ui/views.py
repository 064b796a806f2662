from django.http import HttpResponseBase
from rest_framework.request import Request

from ...api.base import SessionEndpoint
from ...api.deferred import defer_stream
from ...api.waiting_requests import require_place


class RunView(SessionEndpoint):
    def post(self, request: Request) -> HttpResponseBase:
        # Imported here, so that a site with no AG-UI client never pays for building the protocol's types.
        from ag_ui.core import RunAgentInput

        from .intake import take_input
        from .stream import stream_run

        session, run = self.session, self.answering_body(RunAgentInput)
        waiting = require_place(request, session)
        try:
            start = self.call(take_input, run)
        except BaseException:
            waiting.close()
            raise
        return defer_stream(request, lambda: stream_run(session, run, start), "text/event-stream", waiting)
