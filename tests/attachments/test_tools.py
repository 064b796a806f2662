import pytest
from django.core.files.base import ContentFile
from pydantic import BaseModel

from masheev_django import Attachment, tool
from masheev_django.models import InboxTool
from masheev_django.testing import call, call_tool, scripted_model
from tests.api.client import ok, refusal

from .conftest import Uploader
from .samples import photo


class Claim(BaseModel):
    proofs: list[Attachment]


@pytest.fixture(autouse=True)
def tools(own_tools):
    @tool(public=True, needs_approval=True, confirm="Report {proof}?")
    def report(proof: Attachment | None = None):
        """Report damage."""
        return proof and proof.as_file().read().decode()

    @tool(public=True)
    async def claim(claim: Claim):
        """Make a claim."""
        return [(await proof.aread()).decode() for proof in claim.proofs]


def parameters(request, name):
    return next(spec.parameters["properties"] for spec in request.tools if spec.name == name)


def test_a_tool_gets_the_file_that_the_model_names_after_its_approval(visitor):
    with scripted_model("Hello.", call("report", proof="note.txt"), "Done.") as model:
        visitor.say("Hello")
        turn = visitor.say("Report this", attachments=[visitor.upload("note.txt", b"Cracked")])
        assert turn["pendingApproval"]["sentence"] == "Report note.txt?"
        ok(visitor.decide(turn))
    assert model.results == ["Cracked"]
    before, after = model.requests[:2]
    assert parameters(before, "report") == {} and "claim" in parameters(before, "claim")
    assert parameters(after, "report") == {
        "proof": {"type": "string", "description": "The name of a file that the user attached."}
    }


def test_a_tool_gets_no_file_from_outside_its_conversation(visitor):
    other = Uploader().open()
    visitor.upload("unsent.txt")
    wrong = [call("claim", claim={"proofs": [name]}) for name in ("theirs.txt", "unsent.txt")]
    with scripted_model("OK.", wrong, "Sorry.") as model:
        other.say("Mine", attachments=[other.upload("theirs.txt")])
        visitor.say("Claim", attachments=[visitor.upload("mine.txt")])
    assert ["Its files are: mine.txt" in result for result in model.results] == [True, True]


def test_a_model_that_cannot_see_may_take_a_photo_for_a_tool_that_is_on(visitor, reads):
    reads()
    assert ok(visitor.try_upload("mug.jpg", photo()))["note"]
    for name in ("report", "claim"):
        InboxTool.objects.create(inbox_id=Attachment.objects.get().inbox_id, name=name, enabled=False)
    assert refusal(visitor.try_upload("mug.jpg", photo())) == (400, "cannot_see_images")


def test_call_tool_takes_files():
    files = [ContentFile(b"One", "a.txt"), ContentFile(b"Two", "a.txt")]
    assert call_tool("claim", claim={"proofs": files}).data == ["One", "Two"]
