"""The door for Python code in the site's own process."""

import asyncio
import math
from collections.abc import Callable, Coroutine, Sequence
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar
from uuid import UUID

from asgiref.sync import async_to_sync, sync_to_async
from django.contrib.sessions.backends.base import SessionBase
from django.utils import timezone

from . import engine
from .errors import BadInput
from .models import Approval, Conversation, Session
from .protocol.client_frames import ActionResult, Decision, NewMessage
from .protocol.reading import validated
from .protocol.shapes import PendingApproval, Turn, UploadedFile
from .protocol.uploads import FileSource, opened

P = ParamSpec("P")
T = TypeVar("T")

_Request = Approval | PendingApproval | Turn | UUID | str | None


def _blocking(
    method: Callable[Concatenate["Chat", P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["Chat", P], T]:
    @wraps(method, assigned=["__doc__"])
    def blocking(chat: "Chat", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return async_to_sync(method)(chat, *args, **kwargs)

    return blocking


class Chat:
    """One conversation, as `user` or anonymously. Each method returns when the turn ends or pauses."""

    def __init__(
        self,
        inbox: str = "default",
        user: Any = None,
        *,
        context: dict[str, Any] | None = None,
        session: SessionBase | None = None,
        tools: list[dict[str, Any]] | None = None,
        conversation_id: UUID | None = None,
        host: str = "",
    ) -> None:
        """`session` is the Django session that tools see. `tools` are client tools; see `resume`.

        `host`, such as `https://north.example.com`, is where view tools send their requests.
        """
        self.conversation_id = conversation_id
        self.turn: Turn | None = None
        self._inbox, self._tools = inbox, tools
        self._caller = engine.in_process_caller(user, context, session, host)
        self._opened: Session | None = None

    async def aupload(self, file: FileSource, name: str = "") -> UploadedFile:
        """Takes a path, an open file, or bytes with a `name`. Give the `id` to `send`."""
        async with engine.ensure_worker():
            session = await engine.arun_db(self._session)

            def receive() -> Any:
                with opened(file, name) as (known_name, source):
                    return known_name, engine.receive_upload(session, source)

            return await engine.store_upload(session, *await sync_to_async(receive)())

    async def asend(
        self,
        content: str = "",
        *,
        attachments: Sequence[UUID | str] = (),
        page: dict[str, Any] | None = None,
        response_schema: dict[str, Any] | None = None,
    ) -> Turn:
        given = {"content": content, "attachments": attachments, "page": page}
        message = validated(NewMessage, given | {"response_schema": response_schema})
        if self.conversation_id is None:
            return await self._do(lambda session: engine.start_conversation(session, message))
        return await self._do(lambda session: engine.send_message(session, self._started(), message))

    async def aapprove(
        self, request: _Request = None, *, approved: bool = True, by: Any = None, reason: str = ""
    ) -> Turn:
        """Decides a request, by default the pending one, as the visitor or as the staff user `by`."""
        decision = validated(
            Decision, {"approval_id": self._approval_id(request), "approved": approved, "reason": reason}
        )
        if by is not None:
            return await self._do(
                lambda session: engine.decide_as_staff(decision.approval_id, by, approved, reason, session)
            )
        return await self._do(lambda session: engine.decide_as_visitor(session, self._started(), decision))

    async def adecline(self, request: _Request = None, *, by: Any = None, reason: str = "") -> Turn:
        return await self.aapprove(request, approved=False, by=by, reason=reason)

    async def aresume(self, result: Any = None) -> Turn:
        """Answers the pending client tool."""
        if not (self.turn and self.turn.pending_action):
            raise BadInput("nothing_pending", "No client tool is waiting for a result.")
        answer = ActionResult(
            type="action:result", invocation_id=self.turn.pending_action.execution_id, result=result
        )
        return await self._do(lambda session: engine.answer_call(session, self._started(), answer))

    async def astop(self) -> Turn:
        return await self._do(lambda session: engine.request_stop(session, self._started()))

    async def aretry(self) -> Turn:
        return await self._do(lambda session: engine.retry_turn(session, self._started()))

    async def arefresh(self) -> Turn:
        """The latest turn, such as after staff have decided in the admin."""
        return await self._do(lambda _: engine.Receipt(self._started(), None))

    upload = _blocking(aupload)
    send = _blocking(asend)
    approve = _blocking(aapprove)
    decline = _blocking(adecline)
    resume = _blocking(aresume)
    stop = _blocking(astop)
    retry = _blocking(aretry)
    refresh = _blocking(arefresh)

    @property
    def conversation(self) -> Conversation:
        return Conversation.objects.get(pk=self._started())

    async def _do(self, act: Callable[[Session], engine.Receipt]) -> Turn:
        async with engine.ensure_worker():
            session = await engine.arun_db(self._session)
            receipt = await engine.arun_db(act, session)
            self.conversation_id = self.conversation_id or receipt.conversation_id
            # A call that staff approved late runs outside any turn, and its outcome starts the next one.
            while receipt.turn_id is None and await engine.arun_db(_has_work, session, receipt):  # noqa: ASYNC110
                await asyncio.sleep(0.05)
            self.turn = await engine.wait_for_turn(
                session, receipt.conversation_id, receipt.turn_id, math.inf
            )
            self._caller.reload_django_session()
            return self.turn

    def _session(self) -> Session:
        self._caller.save_django_session()
        if self._opened is None or self._opened.expires_at <= timezone.now():
            self._opened, _ = engine.open_session(
                engine.find_inbox(self._inbox), self._caller, tools=self._tools
            )
        return engine.reauthenticate(self._opened.pk)

    def _started(self) -> UUID:
        if self.conversation_id is None:
            raise BadInput("no_conversation", "Send a message first.")
        return self.conversation_id

    def _approval_id(self, request: _Request) -> UUID | str:
        request = request or self.turn
        if isinstance(request, Turn):
            request = request.pending_approval
        if request is None:
            raise BadInput("nothing_pending", "No approval is pending.")
        if isinstance(request, PendingApproval):
            return request.approval_id
        return request.pk if isinstance(request, Approval) else request


def _has_work(session: Session, receipt: engine.Receipt) -> bool:
    conversation = engine.own_conversation(session, receipt.conversation_id)
    return conversation.lease_until is not None and conversation.lease_until > timezone.now()


def decide_approval(approval: Approval | UUID, *, by: Any, approved: bool, reason: str = "") -> None:
    """Decides a staff approval as the user `by`. Raises `MasheevError` if they may not, or it is closed."""
    approval_id = approval.pk if isinstance(approval, Approval) else approval
    decision = validated(Decision, {"approval_id": approval_id, "approved": approved})
    engine.run_command(engine.decide_as_staff, decision.approval_id, by, decision.approved, reason)
