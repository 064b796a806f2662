"""What a client remembers of a turn between the calls that move it on."""

import threading
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from pydantic import TypeAdapter

from ..protocol.http import OpenedSession
from ..protocol.shapes import Turn
from .tools import ProgramTool

_FAILED_TURNS_KEPT = 100


@dataclass(slots=True)
class TurnState:
    """What a turn needs in order to go on after a pause or a failure."""

    tools: dict[str, ProgramTool] = field(default_factory=dict)
    answer_type: TypeAdapter[Any] | None = None
    session: OpenedSession | None = None  # only the session that was handed a call may answer it


class TurnStates:
    """Remembers, by conversation, the state of every open turn, and of the latest failed ones for `retry`."""

    def __init__(self) -> None:
        self._open: dict[UUID, TurnState] = {}
        self._failed: dict[UUID, TurnState] = {}
        self._lock = threading.RLock()

    def get(self, conversation_id: UUID) -> TurnState:
        with self._lock:
            return self._open.get(conversation_id) or self._failed.get(conversation_id) or TurnState()

    def update(self, turn: Turn, state: TurnState) -> None:
        """Keeps or drops a turn's state, as its status demands."""
        with self._lock:
            self.forget(turn.conversation_id)
            if turn.status == "error":
                self._failed[turn.conversation_id] = state
                if len(self._failed) > _FAILED_TURNS_KEPT:
                    del self._failed[next(iter(self._failed))]
            elif turn.status not in ("done", "stopped"):
                self._open[turn.conversation_id] = state

    def forget(self, conversation_id: UUID) -> None:
        with self._lock:
            self._open.pop(conversation_id, None)
            self._failed.pop(conversation_id, None)
