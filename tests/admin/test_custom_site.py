import pytest
from django.urls import include, path

from masheev_django.models import ApiKey, Inbox

from . import custom_site
from .pages import Page, url

urlpatterns = [path("desk/", custom_site.site.urls), path("", include("tests.site.urls"))]


@pytest.mark.parametrize("urlconf", [custom_site.__name__, __name__], ids=["alone", "beside the default"])
def test_every_link_stays_on_the_custom_site(admin_client, inbox, ask_staff, user, settings, urlconf):
    settings.ROOT_URLCONF = urlconf
    approval = ask_staff()
    ApiKey.issue(inbox=inbox, user=user)
    seen, waiting = set(), {"/desk/"}
    while waiting:
        seen.add(address := waiting.pop())
        tags = Page(admin_client.get(address)).tags
        targets = {value or "" for _, attrs in tags for value in attrs.values()}
        assert not [target for target in targets if target.startswith("/admin/")], address
        waiting |= {
            a["href"] for tag, a in tags if tag == "a" and a["href"].startswith("/desk/masheev/")
        } - seen
    assert {url("inbox_try", inbox.pk, site="desk"), url("approval_change", approval.pk, site="desk")} < seen
    taken = admin_client.post(url("conversation_take_over", approval.conversation_id, site="desk"))
    assert taken.url == url("conversation_change", approval.conversation_id, site="desk")


@pytest.mark.urls(custom_site.__name__)
def test_mail_links_to_the_site_that_is_served(inbox, ask_staff, mailoutbox):
    Inbox.objects.update(notify_emails=["support@shop.example"])
    assert f"/desk/masheev/approval/{ask_staff().pk}/change/" in mailoutbox[0].body
