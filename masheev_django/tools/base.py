"""The interface that every kind of tool has, wherever it runs."""

from abc import ABC, abstractmethod
from typing import Any, Literal

from .context import ToolContext
from .schemas.subschemas import Schema

Approver = Literal["visitor", "staff"]


class BaseTool(ABC):
    """A tool as the engine sees it. By default anyone may call it, without approval."""

    name: str
    timeout: float | None = None  # seconds; None for the site's default
    runs_on_client = False
    is_page_tool = False
    is_async = False  # it is awaited, and needs no thread
    background = False
    idempotent = False
    read_only = False  # it changes nothing, so it may run beside other calls
    attachment_parameters: tuple[str, ...] = ()  # the names of those that take a file
    approval_permission = ""  # that staff need to approve a call
    # Each of these says that a method runs the site's code, which may be slow and may query the database.
    computes_listing = False  # `description`, `parameters` or `allows`
    checks_permission = False  # `allows`
    conditional = False  # `approver`
    computes_sentence = False  # `sentence`

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"

    @property
    @abstractmethod
    def description(self) -> str:
        """The text that the model chooses the tool by, in the active language."""

    @property
    @abstractmethod
    def parameters(self) -> Schema:
        """The JSON Schema of the arguments."""

    @abstractmethod
    def parse(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Checks arguments, and returns them as the tool takes them. Raises `InvalidArguments`."""

    def shown_arguments(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Returns arguments that `parse` accepts as JSON that says how it reads them, for an approver."""
        return arguments

    def allows(self, ctx: ToolContext) -> bool:
        """Tells whether this visitor may use the tool. It never raises."""
        return True

    def approver(self, ctx: ToolContext, parsed: dict[str, Any]) -> Approver | None:
        """Returns who must approve this call, if anyone. A rule's exceptions pass through."""
        return None

    def sentence(self, ctx: ToolContext, parsed: dict[str, Any]) -> str:
        """Returns what the approver is asked, or "". A `confirm` function's exceptions pass through."""
        return ""

    def definition(self) -> tuple[Any, ...]:
        """Returns the description, the parameters, and whatever else gives a call its meaning, as JSON."""
        return self.description, self.parameters
