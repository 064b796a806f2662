import pytest
from django.core.checks import run_checks

from tests.support.visitor import Visitor

URLS = "tests.hosts.languages.urls"


def test_the_socket_connects_under_each_languages_prefix(serve):
    site = serve(ROOT_URLCONF=URLS)
    for language in ("de", "pt-br", "en"):
        with Visitor(site.url, f"{language}/masheev/").open().socket() as socket:
            socket.send("message", content="Hello")
            assert socket.until("turn")["content"] == "OK."


@pytest.mark.urls(URLS)
def test_check_finds_the_urls(db):
    assert [each for each in run_checks() if "masheev_django.urls" in str(each)] == []
