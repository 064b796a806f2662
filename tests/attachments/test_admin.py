import json
from io import BytesIO
from zipfile import ZipFile

import pytest
from django.contrib.auth.models import Permission
from django.test import Client
from django.urls import reverse

from masheev_django import Attachment, tool
from masheev_django.models import Approval, AttachmentChunk, Conversation, Inbox
from masheev_django.testing import call, scripted_model

from .samples import photo


@pytest.fixture
def member(django_user_model):
    def member(*codenames):
        user = django_user_model.objects.create_user("-".join(["staff", *codenames]), is_staff=True)
        user.user_permissions.set(Permission.objects.filter(codename__in=codenames))
        (client := Client()).force_login(user)
        return client

    return member


@pytest.fixture
def files(visitor, own_tools):
    """A photo that a request to staff names, a sheet that it does not, and a file that is unsent."""

    @tool(public=True, needs_approval="staff")
    def replace_item(photo: Attachment):
        """Replace an item."""

    ids = [visitor.upload("mug.jpg", photo()), visitor.upload("a&b.csv", b"=1+1"), visitor.upload()]
    with scripted_model(call("replace_item", photo="mug.jpg")):
        visitor.say("", attachments=ids[:2])
    return [reverse("admin:masheev_conversation_attachment", args=[each]) for each in ids]


@pytest.mark.parametrize(
    ("permissions", "expected"),
    [
        (["view_conversation"], [200, 200, 404]),
        (["decide_approval"], [200, 200, 404]),
        (["view_approval"], [200, 404, 404]),
        (["view_inbox"], [403, 403, 403]),
    ],
)
def test_staff_fetch_the_files_that_their_pages_show(files, member, permissions, expected):
    client = member(*permissions)
    assert [client.get(file).status_code for file in files] == expected


def test_neither_another_inboxs_operator_nor_a_stranger_fetches_a_file(files, member, configure):
    configure(OPERATOR_INBOXES=lambda request: Inbox.objects.none())
    assert member("view_conversation").get(files[0]).status_code == 404
    assert Client().get(files[0]).status_code == 302


def test_a_sheet_is_saved_as_text_so_that_no_formula_runs(files, member):
    response = member("view_conversation").get(files[1])
    assert (response.content, response["Content-Disposition"]) == (
        b"=1+1",
        'attachment; filename="a&b.csv.txt"',
    )
    assert "sandbox" in response["Content-Security-Policy"]


def test_the_transcript_and_the_request_show_their_files(files, member):
    url = reverse("admin:masheev_conversation_change", args=[Conversation.objects.get().pk])
    transcript = member("view_conversation").get(url).text
    assert f'<img src="{files[0]}"' in transcript and "a&amp;b.csv" in transcript
    request = member("view_approval").get(
        reverse("admin:masheev_approval_change", args=[Approval.objects.get().pk])
    )
    assert f'<img src="{files[0]}"' in request.text and files[1] not in request.text


def test_a_visitors_files_are_exported_and_erased(files, member):
    client, form = (
        member("export_conversation", "delete_conversation"),
        {"visitor": Conversation.objects.get().visitor},
    )
    assert 'value="zip"' in client.get(reverse("admin:masheev_conversation_visitor"), form).text
    export = reverse("admin:masheev_conversation_visitor_export")
    assert "mug.jpg" in client.post(export, form | {"format": "csv"}).text
    archive = ZipFile(BytesIO(client.post(export, form | {"format": "zip"}).content))
    listed = json.loads(archive.read("data.json"))["attachments"]
    assert [file["name"] for file in listed] == ["mug.jpg", "a&b.csv", "note.txt"]
    assert archive.read(f"attachments/{listed[2]['id']}/note.txt") == b"The mug came broken."
    client.post(reverse("admin:masheev_conversation_visitor_erase"), form | {"confirm": ""})
    assert not Attachment.objects.exists() and not AttachmentChunk.objects.exists()


def test_a_file_that_is_still_being_stored_does_not_stop_an_export(files, member):
    AttachmentChunk.objects.filter(attachment__name="note.txt").delete()
    form = {"visitor": Conversation.objects.get().visitor, "format": "zip"}
    response = member("export_conversation").post(reverse("admin:masheev_conversation_visitor_export"), form)
    names = [name.rpartition("/")[2] for name in ZipFile(BytesIO(response.content)).namelist()]
    assert sorted(names) == ["a&b.csv.txt", "data.json", "mug.jpg"]
