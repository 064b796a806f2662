import pytest
from django.core.checks import run_checks

pytestmark = pytest.mark.django_db

MODEL = {"PROVIDER": "openai", "MODEL": "m", "API_KEY": "secret-key"}


def problems(**options):
    return "\n".join(str(each) for each in run_checks(**options) if each.id and each.id.startswith("masheev"))


def test_a_right_install_is_silent(settings):
    settings.MASHEEV = {"MODELS": {"default": MODEL}}
    assert problems(include_deployment_checks=True) == ""


@pytest.mark.parametrize(
    ("value", "advice"),
    [
        ({}, '"PROVIDER": "openai"'),
        ({"MODEL": {}}, "use MODELS"),
        ({"MODELS": {"default": MODEL | {"APIKEY": "secret-key"}}}, "use API_KEY"),
        ({"MODELS": {"default": MODEL | {"PROVIDER": "opnai"}}}, "anthropic"),
        ({"MODELS": {"default": MODEL | {"FALLBACK": "none"}}}, "another alias"),
        ({"LIMITS": {"MESSAGE_CHARS": -1}}, "['LIMITS']['MESSAGE_CHARS']"),
        ({"CONTEXT": "no.such.function"}, "cannot import"),
    ],
)
def test_a_wrong_setting_says_what_to_do(settings, value, advice):
    settings.MASHEEV = value
    assert advice in problems()
    assert "secret-key" not in problems()


def test_missing_urls_say_what_to_add(settings):
    settings.ROOT_URLCONF = "django.contrib.auth.urls"
    assert 'include("masheev_django.urls")' in problems()


@pytest.mark.parametrize("path", ["tests.missing.application", "missing.asgi.application", "application"])
def test_a_missing_asgi_file_says_how_to_make_one(settings, path):
    settings.ASGI_APPLICATION = path
    assert "Make asgi.py" in problems()


def test_deploy_checks_name_lifted_limits_and_untrusted_proxies(settings):
    settings.SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    found = problems(include_deployment_checks=True)
    assert "TOKENS_PER_DAY" in found
    assert "TRUSTED_PROXIES" in found
