import json
import os
import signal

from masheev_django.providers.openai import OpenAIProvider

from ..plans import PAUSE
from .assistant_tools import ledger


class PausingProvider(OpenAIProvider):
    """Freezes its process at the worst moment: with the model's reply in hand, and not yet stored."""

    async def stream(self, request, on_text):
        reply = await super().stream(request, on_text)
        for call in reply.calls:
            if (op := json.loads(call.arguments)["op"]).endswith(PAUSE) and ledger.is_first(op):
                os.kill(os.getpid(), signal.SIGSTOP)
        return reply
