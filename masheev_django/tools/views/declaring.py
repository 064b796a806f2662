"""`view_tool`, which notes a URL name now and looks it up on first use."""

import logging
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Unpack

from django.core.exceptions import ImproperlyConfigured
from django.urls import get_resolver, get_script_prefix
from django.utils.encoding import escape_uri_path
from django.utils.translation import gettext
from pydantic import PydanticUserError

from ..context import ToolContext
from ..declaring.options import Options
from ..declaring.registry import registry
from ..declaring.server import Tool
from ..schemas.subschemas import Schema, SchemaError
from ..time_zones import argument_zone
from .options import Encoding, ViewOptions
from .routes import UnusableView

if TYPE_CHECKING:
    from .endpoint import Endpoint

logger = logging.getLogger("masheev.tools")

_MAY_HAVE_CHANGED = (
    "The site broke while it handled the request, so the change may or may not have been made. "
    "Check before you say so or repeat it."
)


def view_tool(
    url_name: str,
    /,
    *,
    method: str = "GET",
    params: type | None = None,
    fields: Sequence[str] | None = None,
    encoding: Encoding | None = None,
    urlconf: str | None = None,
    form_page: str | None = None,
    button: str | None = None,
    select: str | None = None,
    result: Callable[[Any], Any] | None = None,
    **options: Unpack[Options],
) -> None:
    """Offers one method of a named URL to the assistant, which then calls it as the visitor.

    `params` is a pydantic model, a form class or a serializer class, for a view whose input cannot be
    found. `fields` narrows the input to the fields that it names. `form_page` names the URL that shows
    the view's form, and `button` the submit button to press. `select` is a CSS selector for the part of a
    page that the model gets, and `result` a function that makes the result from the response.
    """
    if not isinstance(url_name, str):
        raise ImproperlyConfigured(f"view_tool takes a URL's name, such as 'order-detail', not {url_name!r}.")
    view = ViewOptions(
        str(method).upper(), params, fields, encoding, urlconf, form_page, button, select, result
    )
    registry.add(ViewTool(url_name, view, options))


class ViewTool(Tool):
    """A tool that sends a request to one of the site's views."""

    kind = "view"

    def __init__(self, url_name: str, view: ViewOptions, options: Options) -> None:
        method = view.method
        name = re.sub(r"[^A-Za-z0-9]+", "_", url_name if method == "GET" else f"{method.lower()}_{url_name}")
        super().__init__(f"{method} {url_name}", name, {"needs_approval": method != "GET", **options})
        if problem := view.problem():
            raise self.misdeclared(problem)
        self.read_only = options.get("read_only", method == "GET" and not self.needs_approval)
        self._words_own_card = method != "GET" and "confirm" not in options
        self.computes_sentence |= self._words_own_card
        self.url_name, self.method, self._view = url_name, method, view
        if self.method != "GET":
            self.crash_text = _MAY_HAVE_CHANGED
        self._found: tuple[Any, Endpoint] | None = None

    @property
    def description(self) -> str:
        return self._describe(self._endpoint)

    @property
    def parameters(self) -> Schema:
        return self._endpoint.parameters.schema

    @property
    def public(self) -> bool:
        """Tells whether anonymous visitors get the tool: by default, if the view might serve them."""
        if "public" in self._options:
            return self._options["public"]
        try:
            return not self._endpoint.needs_sign_in
        except ImproperlyConfigured:
            return False

    @property
    def audience(self) -> str:
        return gettext("%(who)s, as far as the view allows") % {"who": super().audience}

    def allows(self, ctx: ToolContext) -> bool:
        return self._usable() and super().allows(ctx)

    def parse(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return self._endpoint.parse(arguments)

    def shown_arguments(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return self._endpoint.parameters.shown(arguments, argument_zone())

    def sentence(self, ctx: ToolContext, parsed: dict[str, Any]) -> str:
        if not self._words_own_card:
            return super().sentence(ctx, parsed)
        from .approval_sentence import approval_sentence

        return approval_sentence(ctx, self.name, self._endpoint, parsed)

    def cookie_paths(self, arguments: dict[str, Any]) -> list[str]:
        endpoint, prefix = self._endpoint, get_script_prefix().rstrip("/")
        parsed, routes = self.parse(arguments), filter(None, (endpoint.form_page, endpoint.route))
        return [escape_uri_path(prefix + route.locate(parsed).path) for route in routes]

    def definition(self) -> tuple[Any, ...]:
        # Found anew, because the usual endpoint keeps its labels in the language in which it was first used.
        endpoint = self._find(get_resolver(self._view.urlconf))
        request = (
            self.source,
            self._view.encoding,
            self._view.form_page,
            self._view.button,
            self._endpoint.code.outline,
        )
        return self._describe(endpoint), endpoint.parameters.schema, self._sentence_template, request

    def problems(self) -> list[str]:
        try:
            self._check_sentence(self._endpoint.names)
        except ImproperlyConfigured as error:
            return [str(error)]
        return [str(self.misdeclared(problem)) for problem in self._endpoint.problems()]

    def _call(self, ctx: ToolContext, parsed: dict[str, Any]) -> Any:
        from .calling import call_view

        return call_view(ctx, self._endpoint, parsed)

    def _usable(self) -> bool:
        try:
            return bool(self._endpoint)
        except ImproperlyConfigured as error:
            logger.error("%s It is withheld.", error)
            return False

    @property
    def _endpoint(self) -> "Endpoint":
        resolver = get_resolver(self._view.urlconf)  # a new one whenever the URLconf is replaced
        if self._found is None or self._found[0] is not resolver:
            self._found = resolver, self._find(resolver)
        return self._found[1]

    def _find(self, resolver: Any) -> "Endpoint":
        from .endpoint import Endpoint

        try:
            endpoint = Endpoint(resolver, self.url_name, self._view)
        except UnusableView as error:
            raise self.misdeclared(str(error)) from error
        except SchemaError as error:
            raise self.misdeclared(f"its input {error}") from error
        except PydanticUserError as error:
            raise self.misdeclared(f"JSON cannot carry its input: {error.message}") from error
        except Exception as error:  # the site's own code, run without a request
            raise self.misdeclared(f"its input cannot be found ({error!r}); give params=") from error
        self._check_against(endpoint.names, "choose some of them with fields=[...]")
        if not self._describe(endpoint).strip():
            raise self.misdeclared("give it description=, or give the view a docstring")
        return endpoint

    def _describe(self, endpoint: "Endpoint") -> str:
        if "description" in self._options:
            return str(self._options["description"])
        return endpoint.description
