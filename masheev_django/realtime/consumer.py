"""One socket: its handshake, the frames that it receives, and the feed that it sends."""

import asyncio
import logging
from collections import Counter
from contextlib import ExitStack
from typing import Any
from uuid import UUID

from channels.generic.websocket import AsyncWebsocketConsumer
from django.utils import translation
from django.utils.translation import gettext_lazy as _
from pydantic_core import to_json

from ..api import origins
from ..api.responses import REFUSALS, as_refusal
from ..conf import exceeds, limits
from ..engine import identity
from ..engine.feed import Feed, Frame, follow
from ..engine.threads import DATABASE_DOWN, in_db
from ..errors import BadInput, MasheevError, NotAuthenticated, TooMany
from ..models import Session
from ..protocol.client_frames import ClientFrame, Hello, Ping
from ..protocol.reading import read_json, validated
from ..protocol.server_frames import Error, Pong, Ready
from .commands import carry_out, reference
from .handshake import foreign_origin_of

logger = logging.getLogger("masheev.api")

_open_sockets = Counter[str]()  # by visitor, in this process
# After these the session or the conversation is gone, so the socket has nothing left to do.
_FATAL = {"session_ended", "sign_in_required", "inbox_off", "origin_not_allowed", "unknown_conversation"}


class ChatConsumer(AsyncWebsocketConsumer):
    channel_layer_alias = ""  # one doorbell serves the whole process, so a socket needs no channel

    session: Session | None = None
    feed: Feed | None = None
    closing = False

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        with ExitStack() as self._cleanup:
            await super().__call__(scope, receive, send)

    async def dispatch(self, message: Any) -> None:
        # Channels would first queue for the one thread that all sync code shares, to tidy connections
        # that this consumer never opens.
        await getattr(self, message["type"].replace(".", "_"))(message)

    async def connect(self) -> None:
        try:
            self._origin = foreign_origin_of(self.scope)
            if self._origin is not None and not await in_db(origins.any_inbox_allows, self._origin):
                raise origins.refusal(self._origin)
        except REFUSALS as error:
            logger.info("Refused a socket: %s", error)
            await self.close()
            return
        await self.accept()
        self._waiting = self._start(self._expect_hello())

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        if self.closing:
            return
        frame: Any = None
        try:
            frame = validated(ClientFrame, read_json(text_data or bytes_data or ""))  # type: ignore[arg-type]
            await self._handle(frame)
        except REFUSALS as error:
            # A bad frame before `hello` may be corrected; a refused `hello` may not.
            await self._refuse(error, reference(frame), fatal=frame is not None and self.session is None)

    async def _handle(self, frame: Any) -> None:
        if self.session is None:
            if not isinstance(frame, Hello):
                raise NotAuthenticated(
                    "hello_first", "The first frame must be hello, with a session's token."
                )
            await self._hello(frame)
        elif isinstance(frame, Hello):
            raise BadInput(
                "hello_repeated", "This socket has said hello. Open another to change conversation."
            )
        elif isinstance(frame, Ping):
            await self._send(Pong().wire())
        else:
            conversation_id = self.feed.conversation_id if self.feed else None
            self.session, receipt, reply = await in_db(self._carry_out, conversation_id, frame)
            if self.feed:
                self.feed.trust(self.session)
            elif receipt:
                feed = self._follow(receipt.conversation_id, 0)
                feed.history_ends = 0
                self._start(self._pump(feed))
            if reply:
                await self._send(reply)

    def _carry_out(self, conversation_id: UUID | None, frame: Any) -> Any:
        assert self.session
        session = identity.reauthenticate(self.session.pk)
        origins.check_origin(session.inbox, self._origin)
        return session, *carry_out(session, conversation_id, frame)

    async def _hello(self, hello: Hello) -> None:
        session = await in_db(identity.authenticate, hello.token)
        origins.check_origin(session.inbox, self._origin)
        self._count_socket(session)
        frames: list[Frame] = []
        if hello.conversation_id:
            frames = await self._follow(hello.conversation_id, hello.after, session).poll()
        self.session = session
        self._waiting.cancel()
        seq = self.feed.history_ends if self.feed else 0
        await self._send(Ready(conversation_id=hello.conversation_id, seq=seq or 0).wire(), *frames)
        if self.feed:
            self._start(self._pump(self.feed))

    def _count_socket(self, session: Session) -> None:
        visitor = session.visitor
        if exceeds(_open_sockets[visitor] + 1, limits().sockets_per_visitor):
            raise TooMany("too_many_sockets", _("The chat is open in too many places."), retry_after=30)
        _open_sockets[visitor] += 1
        self._cleanup.callback(_forget_socket, visitor)

    def _follow(self, conversation_id: UUID, after: int, session: Session | None = None) -> Feed:
        session = session or self.session
        assert session
        self.feed = self._cleanup.enter_context(follow(session, conversation_id, after))
        return self.feed

    def _start(self, work: Any) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._cleanup.callback(task.cancel)
        return task

    async def _expect_hello(self) -> None:
        if seconds := limits().hello_seconds:
            await asyncio.sleep(seconds)
            late = MasheevError("hello_timeout", f"No hello came within {seconds:g} seconds.")
            late.status = 408
            await self._refuse(late, fatal=True)

    async def _pump(self, feed: Feed) -> None:
        while not self.closing:
            try:
                await self._send(*await feed.next())
            except DATABASE_DOWN:
                await asyncio.sleep(1)
            except MasheevError as error:
                await self._refuse(error, fatal=True)
            except Exception:
                logger.exception("A socket's feed failed.")
                self.closing = True
                await self.close(4500)  # so that the client reconnects and catches up

    async def _send(self, *frames: Frame) -> None:
        for frame in frames:
            if not self.closing:
                await self.send(to_json(frame).decode())

    async def _refuse(self, error: Exception, ref: str | None = None, *, fatal: bool) -> None:
        refusal = as_refusal(error)
        with translation.override(
            (self.session and self.session.visit.get("language")) or translation.get_language()
        ):
            frame = Error.of(refusal, ref=ref).wire()
        await self._send(frame)
        if (fatal or refusal.code in _FATAL) and not self.closing:
            self.closing = True
            await self.close(4000 + refusal.status)


def _forget_socket(visitor: str) -> None:
    _open_sockets[visitor] -= 1
    if not _open_sockets[visitor]:
        del _open_sockets[visitor]
