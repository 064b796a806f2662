import json
from contextlib import suppress
from typing import Any

from django.core.management import BaseCommand, CommandParser

from ...chat import Chat
from ...errors import MasheevError
from ...models import ToolCall
from ...protocol.shapes import Turn
from ...tools import model_text
from ..lookups import named_inbox, named_user
from ..terminal import printable


class Command(BaseCommand):
    help = "Chats with an inbox from the terminal. Its tools really run. End with Ctrl-D."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--inbox", default="default", metavar="SLUG")
        parser.add_argument("--user", metavar="NAME", help="chat as this user instead of anonymously")

    def handle(self, *args: Any, **options: Any) -> None:
        chat = Chat(named_inbox(options["inbox"]).slug, options["user"] and named_user(options["user"]))
        self._shown: set[object] = set()
        with suppress(EOFError, KeyboardInterrupt):
            while True:
                try:
                    if text := input("you> ").strip():
                        self._converse(chat, chat.send(text))
                except MasheevError as error:
                    self.stderr.write(error.message)
        self.stdout.write("")

    def _converse(self, chat: Chat, turn: Turn) -> None:
        self._show(turn)
        while (request := turn.pending_approval) and request.approver == "visitor":
            self._say(
                request.sentence or f"Run {request.tool_name} {json.dumps(request.args, ensure_ascii=False)}?"
            )
            turn = chat.approve(approved=input("approve? [y/N] ").strip().lower() in ("y", "yes"))
            self._show(turn)
        if request:
            self._say(f"{request.tool_name} now waits for staff, who decide in the admin.")

    def _show(self, turn: Turn) -> None:
        for call in ToolCall.objects.filter(conversation=turn.conversation_id, finished_at__isnull=False):
            if call.pk not in self._shown and call.result:
                self._shown.add(call.pk)
                arguments = json.dumps(call.arguments, ensure_ascii=False)
                self._say(f"  [{call.state}] {call.name} {arguments} -> {model_text(call.result)[:300]}")
        if turn.content and turn.message_id not in self._shown:
            self._shown.add(turn.message_id)
            self._say(f"assistant> {turn.content}")
            for source in turn.sources or ():
                self._say(" ".join([f"  [{source.number}]", *source.title.split(), *source.url.split()]))
        if turn.error:
            self.stderr.write(f"{turn.error.message} ({turn.error.code})")

    def _say(self, text: str) -> None:
        self.stdout.write(printable(text))
