import json
import re
from html import unescape

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.http import HttpResponse
from django.template import TemplateSyntaxError, engines
from django.template.backends.jinja2 import Jinja2
from django.test.utils import override_script_prefix
from django.utils import translation
from django.utils.module_loading import import_string

from masheev_django.engine.flows.page_instructions import read_instructions
from masheev_django.templatetags._strings import PAGE_TOOL_STRINGS, STRINGS


def render(arguments="", request=None, **context):
    template = engines["django"].from_string(f"{{% load masheev %}}{{% masheev_widget {arguments} %}}")
    return template.render(context, request)


def config(markup):
    return json.loads(unescape(re.search('data-config="([^"]*)"', markup)[1]))


def test_the_tag_makes_no_query_and_is_the_same_for_everyone(rf, user, django_assert_num_queries):
    signed_in = rf.get("/")
    signed_in.user = user
    with django_assert_num_queries(0):
        assert render('instructions="Be brief."', signed_in) == render(
            'instructions="Be brief."', rf.get("/")
        )
    assert "CSRF_COOKIE" not in signed_in.META


def test_options_are_read_as_people_write_them():
    found = config(
        render(
            '"support" mode=" Embedded " hide_header="false" require_consent=True greeting=missing '
            'questions="One? | Two? |"'
        )
    )
    assert found == {
        "attachmentsUrl": "/static/masheev/attachments.js",
        "pageToolsUrl": "/static/masheev/page-tools.js",
        "inboxId": "support",
        "url": "/masheev/",
        "language": "en-us",
        "strings": {},
        "mode": "embedded",
        "hideHeader": False,
        "requireConsent": True,
        "questions": ["One?", "Two?"],
    }


def test_instructions_are_signed_for_the_inbox():
    found = config(render('"support" instructions="Be brief."'))
    assert "instructions" not in found
    assert read_instructions("support", found["signedInstructions"]) == "Be brief."


def test_markup_in_an_option_stays_text():
    greeting = '"></masheev-widget><script>alert(1)</script>'
    markup = render("greeting=greeting", greeting=greeting)
    assert markup.count("<script") == 1
    assert config(markup)["greeting"] == greeting


@pytest.mark.parametrize(
    ("arguments", "hint"), [('mode="popup"', "embedded"), ('colour="red"', "accent_color")]
)
def test_a_wrong_option_lists_the_right_ones(arguments, hint):
    with pytest.raises(TemplateSyntaxError, match=hint):
        render(arguments)


def test_missing_urls_say_what_to_add(settings):
    settings.ROOT_URLCONF = "django.contrib.auth.urls"
    with pytest.raises(ImproperlyConfigured, match=r'include\("masheev_django.urls"\)'):
        render()


def test_the_url_follows_the_script_prefix():
    render()
    with override_script_prefix("/shop/"):
        assert config(render())["url"] == "/shop/masheev/"


def test_hashed_static_storage_takes_the_bundle(settings, tmp_path):
    settings.STATIC_ROOT = tmp_path
    settings.STORAGES = {
        "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.ManifestStaticFilesStorage"}
    }
    call_command("collectstatic", interactive=False, verbosity=0, ignore_patterns=["admin", "rest_framework"])
    name = re.search(r'src="/static/(masheev/widget\.\w{12}\.js)"', render())[1]
    assert (tmp_path / name).exists()
    assert re.fullmatch(r"/static/masheev/page-tools\.\w{12}\.js", config(render())["pageToolsUrl"])


@pytest.mark.parametrize("middleware", ["csp.middleware.CSPMiddleware", "django.middleware.csp"])
def test_the_script_carries_the_nonce_of_the_sites_policy(rf, settings, middleware):
    if middleware.startswith("django"):
        pytest.importorskip(middleware, reason="Django 6 has it")
        middleware += ".ContentSecurityPolicyMiddleware"
        settings.SECURE_CSP = {"script-src": [import_string("django.utils.csp.CSP").NONCE]}
    else:
        settings.CONTENT_SECURITY_POLICY = {
            "DIRECTIVES": {"script-src": [import_string("csp.constants.NONCE")]}
        }
    response = import_string(middleware)(lambda request: HttpResponse(render(request=request)))(rf.get("/"))
    nonce = re.search('nonce="([^"]+)"', response.text)[1]
    assert f"'nonce-{nonce}'" in response["Content-Security-Policy"]


def test_jinja_gives_the_same_markup(rf):
    options = {"extensions": ["masheev_django.jinja.MasheevExtension"]}
    jinja = Jinja2({"NAME": "jinja", "DIRS": [], "APP_DIRS": False, "OPTIONS": options})
    request = rf.get("/")
    request.csp_nonce = "abc"
    template = jinja.from_string('{{ masheev_widget("support", questions=["One?"], greeting=missing) }}')
    assert template.render(request=request) == render('"support" questions="One?"', request)


@pytest.mark.parametrize("language", ["de", "es", "fr", "ar"])
def test_each_shipped_language_has_every_string(language):
    with translation.override(language):
        found = config(render())
    french = {"agentName", "message", "messages", "sources"}
    spelt_alike = {"de": {"details"}, "es": {"no"}, "fr": french, "ar": set()}
    english = STRINGS | PAGE_TOOL_STRINGS
    assert english.keys() - found["strings"].keys() == spelt_alike[language]
    for key, text in found["strings"].items():
        assert re.findall(r"{\w+}", text) == re.findall(r"{\w+}", english[key])
    assert found.get("dir") == ("rtl" if language == "ar" else None)


@pytest.mark.parametrize(
    ("login_url", "tag", "expected"),
    [
        ("/accounts/login/", "", None),  # Django's default, which this site does not have
        ("admin:login", "", "/admin/login/"),
        ("https://id.example/in", "", "https://id.example/in"),
        ("admin:login", 'sign_in_url="/other/"', "/other/"),
    ],
)
def test_the_sign_in_link_is_the_sites_login_page(settings, login_url, tag, expected):
    settings.LOGIN_URL = login_url
    assert config(render(tag)).get("signInUrl") == expected
