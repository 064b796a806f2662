import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from masheev_django.models import Inbox
from tests.api.client import Caller, ok
from tests.engine.conftest import own_tools, staff  # noqa: F401


class Uploader(Caller):
    def try_upload(self, name, data):
        form = {"file": SimpleUploadedFile(name, data)}
        return self.client.post(
            "/masheev/api/attachments/", form, headers={"authorization": f"Bearer {self.token}"}
        )

    def upload(self, name="note.txt", data=b"The mug came broken."):
        return ok(self.try_upload(name, data))["id"]

    def fetch(self, attachment_id):
        return self.request("get", f"attachments/{attachment_id}/")


@pytest.fixture(autouse=True)
def allowed(db):
    Inbox.objects.update_or_create(slug="default", defaults={"attachments_allowed": True})


@pytest.fixture
def reads(configure):
    """Sets the default model's `INPUTS`."""

    def reads(*inputs, **more):
        configure(MODELS={"default": {"PROVIDER": "openai", "MODEL": "any", "INPUTS": inputs, **more}})

    reads("image", "pdf")
    return reads


@pytest.fixture
def visitor(reads):
    return Uploader().open()
