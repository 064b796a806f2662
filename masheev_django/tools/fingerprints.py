"""Tells one version of a tool from another, so that an approval covers only the one that was shown."""

import hashlib
import json

from django.utils import translation

from .base import BaseTool
from .schemas.subschemas import Schema, map_subschemas


def fingerprint(tool: BaseTool) -> str:
    """Hashes what a call to the tool means. It is the same in every language and process."""
    with translation.override(None):
        description, parameters, *rest = tool.definition()
        parts = [description.split(), _meaning(parameters), *rest]
        return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()


def _meaning(schema: Schema) -> Schema:
    """Leaves out choices: they come and go with the site's data, and a call is checked against them again."""
    kept = map_subschemas(schema, _meaning)
    kept.pop("enum", None)
    if isinstance(kept.get("required"), list):
        kept["required"] = sorted(kept["required"], key=repr)
    if isinstance(kept.get("description"), str):
        kept["description"] = kept["description"].split()
    if kept.get("uniqueItems") and isinstance(kept.get("default"), list):  # a set has no order
        kept["default"] = sorted(kept["default"], key=repr)
    return kept
