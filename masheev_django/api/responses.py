"""JSON answers and refusals."""

import logging
from typing import Any

from django.http import HttpResponse
from django.utils.translation import gettext_lazy as _
from pydantic_core import to_json
from rest_framework.request import Request

from .. import engine
from ..errors import MasheevError, Unavailable
from ..protocol.shapes import Problem, Shape

logger = logging.getLogger("masheev.api")

TOKEN_HEADER = "HTTP_X_MASHEEV_TOKEN"
REFUSALS = (MasheevError, *engine.DATABASE_UNUSABLE)


def json_response(body: Shape | dict[str, Any] | list[Any], status: int = 200) -> HttpResponse:
    content = to_json(body.wire() if isinstance(body, Shape) else body)
    return HttpResponse(content, status=status, content_type="application/json")


def as_refusal(error: Exception) -> MasheevError:
    """Takes any of `REFUSALS`."""
    if isinstance(error, MasheevError):
        return error
    logger.error("%s", engine.describe_database_error(error))
    return Unavailable(
        "unavailable", _("The assistant is unavailable right now. Please try again."), retry_after=1
    )


def refusal_response(error: Exception, request: Request) -> HttpResponse:
    refusal = as_refusal(error)
    response = json_response(Problem.of(refusal), refusal.status)
    if refusal.retry_after is not None:
        response["Retry-After"] = refusal.retry_after
    if refusal.status == 401:
        response["WWW-Authenticate"] = "Bearer"
        if TOKEN_HEADER in request.META:
            response.status_code = 403  # at a 401, a browser forgets the password of a proxy's Basic auth
    return response
