"""The base class of the tools that run on the server: functions and views."""

import inspect
import logging
from abc import abstractmethod
from collections.abc import Awaitable, Callable, Collection
from typing import Any, ClassVar, Literal

from asgiref.sync import async_to_sync
from django.core.exceptions import ImproperlyConfigured
from django.utils.translation import gettext

from ...conf import exceeds, limits
from ..base import Approver, BaseTool
from ..context import ToolContext
from ..results.conversion import FAILED, Result, server_result
from ..time_zones import local_time, localize_text, map_datetimes
from .confirm import fill_sentence, named_arguments, one_line
from .options import Options, name_problem, option_problem

logger = logging.getLogger("masheev.tools")


def call_sync(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Calls a sync or async function. An async one's ORM calls come back to this thread."""
    value = function(*args, **kwargs)
    return async_to_sync(_awaited)(value) if inspect.isawaitable(value) else value


async def _awaited(value: Awaitable[Any]) -> Any:
    return await value


class Tool(BaseTool):
    """A tool that runs on the server, with the options that it was declared with."""

    kind: ClassVar[Literal["function", "view"]]
    computes_listing = True
    crash_text = FAILED  # what the model is told of an exception, whose own text it never sees

    def __init__(self, source: str, default_name: str, options: Options) -> None:
        self.source = source  # the function's dotted path, or the method and URL name
        self.name = options.get("name", default_name)
        if problem := option_problem(options) or name_problem(self.name):
            raise self.misdeclared(problem)
        self._options = options
        self.permission = options.get("permission")
        self.checks_permission = bool(self.permission)
        self.needs_approval = options.get("needs_approval", False)
        self.conditional = callable(self.needs_approval)
        self.computes_sentence = callable(options.get("confirm"))
        self.approval_permission = options.get("approval_permission", "")
        self.timeout = options.get("timeout")
        self.idempotent = options.get("idempotent", False)
        self.read_only = options.get("read_only", False)
        self.background = options.get("background", False)
        inboxes = options.get("inboxes", ["default"])
        self.inboxes = (inboxes,) if isinstance(inboxes, str) else tuple(inboxes)

    @abstractmethod
    def _call(self, ctx: ToolContext, parsed: dict[str, Any]) -> Any: ...

    def run(self, ctx: ToolContext, parsed: dict[str, Any]) -> Result:
        """Runs the tool and converts its result. Unlike `run_scoped`, it raises what the tool raises."""
        return server_result(self._call(ctx, parsed))

    async def arun(self, ctx: ToolContext, parsed: dict[str, Any]) -> Result:
        """`run`, for a tool that `is_async`."""
        raise NotImplementedError

    def cookie_paths(self, arguments: dict[str, Any]) -> list[str]:
        """Lists the paths whose cookies a call would need from the browser."""
        return []

    def problems(self) -> list[str]:
        """Lists the mistakes in the declaration that show only once the site has loaded."""
        return []

    @property
    def public(self) -> bool:
        return self._options.get("public", False)

    @property
    def audience(self) -> str:
        """Says in words who may use the tool, for the admin."""
        who = gettext("Anyone") if self.public else gettext("Signed-in visitors")
        if callable(self.permission):
            check = getattr(self.permission, "__name__", "permission")
            return gettext("%(who)s, if %(function)s() agrees") % {"who": who, "function": check}
        if needed := ", ".join(self._permissions):
            return gettext("%(who)s with %(permissions)s") % {"who": who, "permissions": needed}
        return who

    @property
    def _permissions(self) -> list[str]:
        if isinstance(self.permission, str):
            return [self.permission]
        return [] if callable(self.permission) else list(self.permission or ())

    def starts_on_in(self, inbox_slug: str) -> bool:
        """Tells whether the tool is on in an inbox until an operator switches it."""
        return inbox_slug in self.inboxes or "*" in self.inboxes

    def allows(self, ctx: ToolContext) -> bool:
        try:
            if not (self.public or ctx.user.is_authenticated):
                return False
            if callable(self.permission):
                return bool(call_sync(self.permission, ctx))
            return not self.permission or bool(ctx.user.has_perms(self._permissions))
        except Exception:
            logger.exception("Could not tell who may use the tool %s, so it is withheld.", self.name)
            return False

    def approver(self, ctx: ToolContext, parsed: dict[str, Any]) -> Approver | None:
        answer = self.needs_approval
        if callable(answer):
            answer = call_sync(answer, ctx, **_arguments_for(answer, parsed))
        if answer is False:
            return None
        if answer is True or answer == "visitor":
            return "visitor"
        if answer == "staff":
            return "staff"
        # A forgotten `return` must not read as "no approval needed".
        raise self.misdeclared(f"needs_approval must return True, False or 'staff', not {answer!r}")

    def sentence(self, ctx: ToolContext, parsed: dict[str, Any]) -> str:
        confirm, parsed = self._options.get("confirm", ""), map_datetimes(parsed, local_time)
        if callable(confirm):
            sentence = call_sync(confirm, ctx, **_arguments_for(confirm, parsed))
            return one_line(localize_text(str(sentence or "")))
        return fill_sentence(str(confirm), parsed)

    @property
    def _sentence_template(self) -> str:
        confirm = self._options.get("confirm", "")
        return "" if callable(confirm) else str(confirm)

    def misdeclared(self, problem: str) -> ImproperlyConfigured:
        """Builds the error for a mistake in the declaration."""
        return ImproperlyConfigured(f"Tool {self.name!r} ({self.source}): {problem}.")

    def _check_against(self, names: Collection[str], remedy: str) -> None:
        """Checks the options that depend on the parameters' names."""
        if exceeds(len(names), most := limits().tool_parameters):
            raise self.misdeclared(
                f"it has {len(names)} parameters, and LIMITS['TOOL_PARAMETERS'] allows {most}; {remedy}"
            )
        for option in ("needs_approval", "confirm"):
            if callable(function := self._options.get(option)):
                if not inspect.signature(function).parameters:
                    raise self.misdeclared(f"{option} must take ctx as its first argument")
                needed = {p.name for p in _named_parameters(function) if p.default is p.empty}
                self._require_known(option, needed, names)
        # A lazy string cannot be read while apps are loading, so `problems` checks it later.
        if isinstance(self._options.get("confirm"), str):
            self._check_sentence(names)

    def _check_sentence(self, names: Collection[str]) -> None:
        try:
            self._require_known("confirm", named_arguments(self._sentence_template), names)
        except ValueError as error:
            raise self.misdeclared(f"confirm is not a format string: {error}") from None

    def _require_known(self, option: str, used: set[str], names: Collection[str]) -> None:
        if unknown := sorted(used - set(names)):
            known = ", ".join(names) or "none"
            raise self.misdeclared(f"{option} names {unknown[0]!r}, but the arguments are: {known}")


def _named_parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    after_ctx = list(inspect.signature(function).parameters.values())[1:]
    return [p for p in after_ctx if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]


def _arguments_for(function: Callable[..., Any], parsed: dict[str, Any]) -> dict[str, Any]:
    """Picks the arguments that a function asks for, with None for any that the call left out."""
    named = _named_parameters(function)
    wanted = {p.name: parsed.get(p.name) for p in named if p.name in parsed or p.default is p.empty}
    takes_all = any(p.kind is p.VAR_KEYWORD for p in inspect.signature(function).parameters.values())
    return parsed | wanted if takes_all else wanted
