import subprocess
import sys

import pytest
from django.core.exceptions import ImproperlyConfigured

from masheev_django.conf import ModelConfig
from masheev_django.providers import Provider, Reply, config_problems, provider_class

USABLE = {"provider": "openai", "model": "m", "api_key": "key"}


class Silent(Provider):
    async def stream(self, request, on_text):
        return Reply()


def test_a_dotted_path_names_a_provider_of_the_sites_own():
    config = ModelConfig(provider=f"{__name__}.Silent")
    assert (provider_class(config), config_problems(config)) == (Silent, [])


@pytest.mark.parametrize("name", ["opnai", "", "no.such.Module", f"{__name__}.USABLE", ".Relative"])
def test_a_wrong_name_lists_the_choices(name):
    with pytest.raises(ImproperlyConfigured, match="'openai', 'anthropic', 'local', 'pydantic-ai'"):
        provider_class(ModelConfig(provider=name))


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"provider": " OpenAI "},
        {"options": {"api": "chat", "body": {"reasoning_effort": "low"}}},
        {"options": {"body": {"temperature": 0, "max_tokens": None}}},
        {"api_key": None, "base_url": "http://localhost/v1"},
        {"provider": "anthropic"},
    ],
)
def test_usable_settings_have_no_problem(settings):
    assert config_problems(ModelConfig(**USABLE | settings)) == []


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"model": ""}, "MODEL is missing"),
        ({"api_key": " "}, "OPENAI_API_KEY"),
        ({"provider": "anthropic", "api_key": None}, "ANTHROPIC_API_KEY"),
        ({"api_key": "sk-…abc"}, "copy it again"),
        ({"base_url": "localhost:11434"}, "http://"),
        ({"base_url": "http://[oops"}, "http://"),
        ({"base_url": "http://localhost:port"}, "http://"),
        ({"options": {"temperature": 0}}, "OPTIONS['temperature']: unknown key; use body, headers"),
        ({"options": {"api": "completions"}}, "'responses' or 'chat'"),
        ({"options": {"body": {"reasoning_effort": "low"}}}, "use 'reasoning': {'effort': ...}"),
        ({"options": {"body": {"seed": 1}}}, "remove it, or set OPTIONS['api'] to 'chat'"),
        ({"options": {"headers": "x"}}, "OPTIONS['headers']"),
        ({"provider": "pydantic-ai"}, "such as 'google:"),
    ],
)
def test_a_wrong_setting_is_client_key_for_the_check_and_by_the_provider(settings, advice):
    config = ModelConfig(**USABLE | settings)
    (problem,) = config_problems(config)
    assert advice in problem
    with pytest.raises(ImproperlyConfigured) as caught:
        provider_class(config)(config)
    assert str(caught.value) == problem


@pytest.mark.parametrize(("extra", "module"), [("pydantic-ai", "pydantic_ai"), ("local", "mistralrs")])
def test_a_missing_extra_gives_the_install_command(monkeypatch, extra, module):
    monkeypatch.setitem(sys.modules, module, None)
    (problem,) = config_problems(ModelConfig(provider=extra, model="a:b", api_key="key"))
    assert f'pip install "masheev-django[{extra}]"' in problem


def test_checking_imports_no_sdk():
    script = """
import sys
from masheev_django.conf import ModelConfig
from masheev_django.providers import config_problems
for name in ("openai", "anthropic", "local", "pydantic-ai"):
    config_problems(ModelConfig(provider=name))
sdks = {"openai", "anthropic", "aiohttp", "pydantic_ai", "mistralrs", "huggingface_hub"}
print(sorted(sdks & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True, timeout=60).strip() == "[]"
