"""Checks of a model's settings that the built-in providers share."""

from importlib.util import find_spec

from django.core.exceptions import ImproperlyConfigured
from pydantic import BaseModel, ConfigDict, ValidationError

from ..conf import ModelConfig
from .base import Provider


class Options(BaseModel):
    """The keys that a provider accepts in `OPTIONS`."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @classmethod
    def problems(cls, config: ModelConfig) -> list[str]:
        try:
            cls.model_validate(config.options)
        except ValidationError as error:
            unknown = f"unknown key; use {', '.join(cls.model_fields)}"
            return [
                f"OPTIONS[{bad['loc'][0]!r}]: {unknown if bad['type'] == 'extra_forbidden' else bad['msg']}"
                for bad in error.errors()
            ]
        return []


def missing_extra(extra: str, *modules: str) -> list[str]:
    if all(find_spec(module) for module in modules):
        return []
    return [f'the {extra} extra is not installed; run: pip install "masheev-django[{extra}]"']


class CheckedProvider(Provider):
    """Refuses to start on settings that the system check would have reported."""

    def __init__(self, config: ModelConfig) -> None:
        if problems := self.problems(config):
            raise ImproperlyConfigured("; ".join(problems))
        super().__init__(config)
