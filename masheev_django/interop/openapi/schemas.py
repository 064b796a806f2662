"""The protocol's models as JSON Schema."""

from typing import Any

from drf_spectacular.extensions import OpenApiSerializerExtension
from drf_spectacular.plumbing import ComponentRegistry, ResolvedComponent
from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode

from ...protocol.shapes import Lenient, Shape


class _AsOnTheWire(GenerateJsonSchema):
    """`Shape.wire` leaves out a field that is `None`, and always sends the others."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def field_is_required(self, field: Any, total: bool) -> bool:
        if self.mode == "serialization":
            return field["schema"].get("default", ...) is not None
        return super().field_is_required(field, total)

    def default_schema(self, schema: Any) -> dict[str, Any]:
        inner = schema["schema"]
        if self.mode == "serialization":
            return self.generate_inner(inner["schema"] if inner["type"] == "nullable" else inner)
        return super().default_schema(schema)

    def model_schema(self, schema: Any) -> dict[str, Any]:
        described = super().model_schema(schema)
        if self.mode == "validation" and issubclass(schema["cls"], Lenient):
            for name, field in described["properties"].items():
                if (default := field.get("default")) is not None:
                    del field["default"]
                    described["properties"][name] = {"anyOf": [field, {"type": "null"}], "default": default}
        return described


def json_schema(shape: Any, mode: JsonSchemaMode, registry: ComponentRegistry) -> dict[str, Any]:
    """The models that it refers to go into the registry."""
    schema = TypeAdapter(shape).json_schema(
        mode=mode, ref_template="#/components/schemas/{model}", schema_generator=_AsOnTheWire
    )
    for name, part in schema.pop("$defs", {}).items():
        register(name, part, registry)
    return schema


def register(name: str, schema: dict[str, Any], registry: ComponentRegistry) -> None:
    registry.register_on_missing(
        ResolvedComponent(name, ResolvedComponent.SCHEMA, schema | {"title": name}, name)
    )


class ShapeExtension(OpenApiSerializerExtension):
    """drf-spectacular's own support for pydantic describes a request as if it were an answer."""

    target_class = Shape
    match_subclasses = True
    priority = 1

    def get_name(self, auto_schema: Any, direction: str) -> str:
        return str(self.target.__name__)

    def get_identity(self, auto_schema: Any, direction: str) -> Any:
        return self.get_name(auto_schema, direction)

    def map_serializer(self, auto_schema: Any, direction: str) -> dict[str, Any]:
        mode: JsonSchemaMode = "validation" if direction == "request" else "serialization"
        return json_schema(self.target, mode, auto_schema.registry)
