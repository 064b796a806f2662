"""Builds the description. The views keep `schema = None`, which hides them from a site's own schema."""

from importlib.metadata import version
from typing import Any

from drf_spectacular.generators import EndpointEnumerator, SchemaGenerator
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.settings import patched_settings
from drf_spectacular.utils import OpenApiParameter, OpenApiResponse
from pydantic import ValidationError
from rest_framework.parsers import JSONParser

from ...api import urls
from ...api.base import SessionEndpoint
from ...api.sessions import SessionsView
from ...protocol.client_frames import ClientFrame
from ...protocol.server_frames import ServerFrame
from ...protocol.shapes import Problem
from .operations import OPERATIONS, Operation
from .schemas import json_schema, register

_BEARERS = {
    "session": "The token of a session.",
    "credentials": "An API key, or a token that the site's AUTHENTICATION_CLASSES accept.",
}
_SETTINGS = {
    "OAS_VERSION": "3.1.0",
    "TITLE": "masheev-django",
    "DESCRIPTION": "The HTTP API. ClientFrame and ServerFrame are the frames of the WebSocket at socket/.",
    "VERSION": version("masheev-django"),
    "SERVERS": [
        {"url": "/masheev/api", "description": "Under the prefix at which the site includes the app."}
    ],
    "SCHEMA_PATH_PREFIX": "/",
    "POSTPROCESSING_HOOKS": [],
    "APPEND_COMPONENTS": {
        "securitySchemes": {
            name: {"type": "http", "scheme": "bearer", "description": text} for name, text in _BEARERS.items()
        }
    },
}
_REFUSALS = {
    400: "The request is malformed.",
    401: "The credentials are missing or wrong, or the session has ended.",
    403: "This caller or origin may not do that.",
    404: "There is no such thing, or it is another visitor's.",
    409: "It contradicts an earlier message, result or decision.",
    413: "Something is over its limit.",
    429: "There have been too many requests. Retry-After says how long to wait.",
    503: "The database is unavailable.",
}
_BYTES = {"type": "string", "format": "binary"}
_FORM_WITH_FILE = {"type": "object", "properties": {"file": _BYTES}, "required": ["file"]}


class _Described(AutoSchema):
    @property
    def _operation(self) -> Operation:
        return OPERATIONS[self.method, type(self.view)]

    def get_operation_id(self) -> str:
        return self._operation.id

    def get_summary(self) -> str:
        return self._operation.summary

    def get_description(self, *args: Any, **kwargs: Any) -> str:
        return ""

    def get_auth(self) -> list[dict[str, Any]]:
        if isinstance(self.view, SessionsView):
            return [{"credentials": []}, {}]
        return [{"session": []}] if isinstance(self.view, SessionEndpoint) else []

    def get_override_parameters(self) -> list[Any]:
        query = self._operation.query
        fields = json_schema(query, "validation", self.registry)["properties"] if query else {}
        # A query has no null: a parameter is left out instead.
        return [OpenApiParameter(name, field.get("anyOf", [field])[0]) for name, field in fields.items()]

    def get_request_serializer(self) -> Any:
        return self._operation.body

    def get_operation(self, *args: Any, **kwargs: Any) -> Any:
        described = super().get_operation(*args, **kwargs)
        assert described
        for parameter in described.get("parameters", ()):
            if parameter["in"] == "query":
                parameter["allowEmptyValue"] = True  # it counts as left out
        if body := self._operation.body:
            try:
                body.model_validate({})  # which is how a missing body is read
            except ValidationError:
                described["requestBody"]["required"] = True
        if self._operation.takes_file:
            form = {"multipart/form-data": {"schema": _FORM_WITH_FILE}}
            described["requestBody"] = {"content": form, "required": True}
        if self._operation.gives_file:
            described["responses"]["200"]["content"] = {"*/*": {"schema": _BYTES}}
        return described

    def map_parsers(self) -> list[str]:
        return [JSONParser.media_type]

    def get_response_serializers(self) -> Any:
        refusals = {status: OpenApiResponse(Problem, text) for status, text in _REFUSALS.items()}
        return {self._operation.status: OpenApiResponse(self._operation.answer, "Done."), **refusals}


class _EveryEndpoint(EndpointEnumerator):
    def should_include_endpoint(self, path: str, callback: Any) -> bool:
        return True


class _Generator(SchemaGenerator):
    endpoint_inspector_cls = _EveryEndpoint

    def create_view(self, callback: Any, method: str, request: Any = None) -> Any:
        view = super().create_view(callback, method, request)
        view.schema = _Described()
        view.schema.view = view
        return view


def build_document() -> dict[str, Any]:
    with patched_settings(_SETTINGS):
        generator = _Generator(patterns=urls.urlpatterns)
        registry = generator.registry
        register("ClientFrame", json_schema(ClientFrame, "validation", registry), registry)
        register("ServerFrame", json_schema(ServerFrame, "serialization", registry), registry)
        document: dict[str, Any] = generator.get_schema(public=True)
        return document
