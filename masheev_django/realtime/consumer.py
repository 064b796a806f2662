"""One visitor's socket: its handshake, the frames that it receives, and the feed that it sends."""

import asyncio
import logging
from collections import Counter
from contextlib import AbstractContextManager, suppress
from typing import Any
from uuid import UUID

from django.utils import translation
from django.utils.translation import gettext_lazy as _

from .. import engine
from ..api import origins
from ..api.responses import REFUSALS, as_refusal
from ..conf import exceeds, limits
from ..errors import BadInput, MasheevError, NotAuthenticated, TooLarge, TooMany
from ..models import Session
from ..protocol.client_frames import ClientFrame, Hello, Ping
from ..protocol.reading import read_json, validated
from ..protocol.server_frames import Error, Pong, Ready
from .commands import handle_frame, reference
from .connection import Connection
from .handshake import foreign_origin_of

logger = logging.getLogger("masheev.api")

_SMALL_FRAME = 4096
_open_sockets = Counter[str]()  # by visitor, in this process
# After these the session or the conversation is gone, so the socket has nothing left to do.
_FATAL = {"session_ended", "sign_in_required", "inbox_off", "origin_not_allowed", "unknown_conversation"}


class ChatConsumer(Connection):
    session: Session | None = None
    feed: engine.Feed | None = None

    async def connect(self) -> None:
        try:
            self._origin = foreign_origin_of(self.scope)
            if self._origin is not None and not await engine.arun_db(origins.any_inbox_allows, self._origin):
                raise origins.refusal(self._origin)
        except REFUSALS as error:
            logger.info("Refused a socket: %s", error)
            self.closing = True
            await self.close()
            return
        await self.accept()
        self._waiting = self.start(self._expect_hello())

    async def handle(self, source: str | bytes) -> None:
        frame: Any = None
        try:
            if len(source) <= _SMALL_FRAME:
                frame = _read(source)
            elif self.session:
                frame = await asyncio.to_thread(_read, source)
            else:
                raise TooLarge("too_large", f"Before hello, a frame may have at most {_SMALL_FRAME} bytes.")
            await self._dispatch_frame(frame)
        except REFUSALS as error:
            refusal = as_refusal(error)
            if frame is None and isinstance(refusal, TooLarge):
                await self.handle_unread_frame(source)
            # A bad frame before `hello` may be corrected; a refused `hello` may not.
            if refusal.code in _FATAL or (frame is not None and self.session is None):
                await self.hang_up(refusal, reference(frame))
            else:
                await self.deliver(self.describe(refusal, reference(frame)))

    async def handle_unread_frame(self, source: str | bytes | None = None) -> None:
        if self.session and self.feed:
            with suppress(*REFUSALS), _on_behalf_of(self.session):
                await engine.arun_db(
                    engine.abandon_unread_answers, self.session, self.feed.conversation_id, source
                )

    def describe(self, refusal: MasheevError, ref: str | None = None) -> engine.Frame:
        language = self.session and self.session.visit.get("language")
        with translation.override(language or translation.get_language()):
            return Error.of(refusal, ref=ref).wire()

    async def _dispatch_frame(self, frame: Any) -> None:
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
            await self.deliver(Pong().wire())
        else:
            conversation_id = self.feed.conversation_id if self.feed else None
            with _on_behalf_of(self.session):
                session, receipt, reply = await engine.arun_db(self._handle_frame, conversation_id, frame)
            self.session = session
            if self.feed:
                self.feed.trust(session)
            elif receipt:
                feed = self._follow(session, receipt.conversation_id, 0)
                feed.watch_from_start(receipt.first_commit)
                self._start_feed(feed)
            if reply:
                await self.deliver(reply)

    def _handle_frame(self, conversation_id: UUID | None, frame: Any) -> Any:
        assert self.session
        session = engine.reauthenticate(self.session.pk)
        origins.check_origin(session.inbox, self._origin)
        return session, *handle_frame(session, conversation_id, frame)

    async def _hello(self, hello: Hello) -> None:
        self._waiting.cancel()
        session = await engine.arun_db(engine.authenticate, hello.token)
        origins.check_origin(session.inbox, self._origin)
        self._count_socket(session)
        frames: list[engine.Frame] = []
        if hello.conversation_id:
            with _on_behalf_of(session):
                frames = await self._follow(session, hello.conversation_id, hello.after).poll()
        self.session = session
        seq = self.feed.history_ends if self.feed else 0
        await self.deliver(Ready(conversation_id=hello.conversation_id, seq=seq or 0).wire(), *frames)
        if self.feed:
            self._start_feed(self.feed)

    def _count_socket(self, session: Session) -> None:
        visitor = session.visitor
        if exceeds(_open_sockets[visitor] + 1, limits().sockets_per_visitor):
            raise TooMany("too_many_sockets", _("The chat is open in too many places."), retry_after=30)
        _open_sockets[visitor] += 1
        self.cleanup.callback(_forget_socket, visitor)

    def _follow(self, session: Session, conversation_id: UUID, after: int) -> engine.Feed:
        self.feed = self.cleanup.enter_context(engine.follow_conversation(session, conversation_id, after))
        return self.feed

    async def _expect_hello(self) -> None:
        if seconds := limits().hello_seconds:
            await asyncio.sleep(seconds)
            late = MasheevError("hello_timeout", f"No hello came within {seconds:g} seconds.")
            late.status = 408
            await self.hang_up(late)

    def _start_feed(self, feed: engine.Feed) -> None:
        with _on_behalf_of(feed.session):  # which the task inherits
            self.start(self._send_feed(feed))

    async def _send_feed(self, feed: engine.Feed) -> None:
        while not self.closing:  # polling on would claim calls for a page that has gone
            try:
                if frames := await feed.poll():
                    await self.deliver(*frames)
                else:
                    await feed.wait()
            except engine.DATABASE_DOWN:
                await asyncio.sleep(1)
            except MasheevError as refusal:
                await self.hang_up(refusal)


def _on_behalf_of(session: Session) -> AbstractContextManager[None]:
    return engine.on_behalf_of(engine.payer_of(session))


def _read(source: str | bytes) -> Any:
    return validated(ClientFrame, read_json(source))  # type: ignore[arg-type]


def _forget_socket(visitor: str) -> None:
    _open_sockets[visitor] -= 1
    if not _open_sockets[visitor]:
        del _open_sockets[visitor]
