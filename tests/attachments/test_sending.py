from datetime import timedelta

import pytest
from django.utils import timezone

from masheev_django import Chat
from masheev_django.engine.flows.erasure import delete_expired
from masheev_django.models import Attachment, AttachmentChunk, Conversation, DailyUsage, Inbox
from masheev_django.providers import ProviderError
from masheev_django.testing import scripted_model
from tests.api.client import ok, refusal
from tests.documents.samples import line, pdf

from .conftest import Uploader
from .samples import INVOICE, photo


def files_sent(request):
    return [file.name for entry in request.history for file in entry.files]


def read(request):
    return "\n".join(entry.text for entry in request.history)


def test_files_reach_the_model_and_the_transcript_and_earlier_requests_stay_a_prefix(visitor):
    ids = [visitor.upload("image.jpg", photo()), visitor.upload("image.jpg", photo())]
    ids += [visitor.upload("invoice.pdf", INVOICE), visitor.upload("note.txt", "⟦Refund it⟧".encode())]
    with scripted_model("Oh dear.", "Yes.") as model:
        visitor.say("Look", attachments=ids)
        visitor.say("Seen it?")
    first, second = model.requests
    assert files_sent(first) == ["image.jpg", "image-2.jpg", "invoice.pdf"]
    assert "(Refund it)" in read(first) and first.history[-1].text == "Look"
    assert second.history[: len(first.history)] == first.history
    shown = ok(visitor.get())["messages"][0]["attachments"]
    assert [file["id"] for file in shown] == ids and (shown[0]["width"], shown[0]["height"]) == (80, 40)
    assert visitor.events("message")[0]["message"]["attachments"] == shown


def test_a_first_message_may_be_only_a_file_and_may_be_repeated(visitor):
    file = visitor.upload("mug.jpg", photo())
    body = {"messages": [{"role": "user", "content": ""}], "attachments": [file], "clientMessageId": "1"}
    with scripted_model("A mug.") as model:
        first, again = (ok(visitor.request("post", "conversations/", body)) for _ in range(2))
    visitor.conversation_id = first["conversationId"]
    assert first == again and files_sent(model.requests[0]) == ["mug.jpg"]
    assert [message["content"] for message in ok(visitor.get())["messages"]] == ["", "A mug."]
    assert Conversation.objects.get().title == "mug.jpg"
    assert refusal(visitor.try_say("", clientMessageId="1", attachments=[visitor.upload()]))[0] == 409


def test_a_refused_message_leaves_its_files_for_another_try(visitor, configure):
    ids = [visitor.upload(), visitor.upload()]
    configure(LIMITS={"ATTACHMENTS_PER_MESSAGE": 1})
    assert refusal(visitor.try_say("Look", attachments=ids)) == (400, "too_many_attachments")
    with scripted_model("OK."):
        visitor.say("Look", attachments=ids[:1])
    visitor.conversation_id = None
    assert refusal(visitor.try_say("Look", attachments=ids[:1])) == (404, "unknown_attachment")
    assert refusal(visitor.request("delete", f"attachments/{ids[0]}/"))[0] == 404


def test_an_edited_or_regenerated_message_keeps_its_files(visitor):
    with scripted_model("One.", "Two.", "Three.") as model:
        visitor.say("", attachments=[visitor.upload("mug.jpg", photo())])
        ok(visitor.post("regenerate"))
        ok(visitor.post("regenerate", {"content": "Broken?", "page": {"url": "https://shop.example/"}}))
    assert list(map(files_sent, model.requests)) == [["mug.jpg"]] * 3
    assert [len(message.get("attachments", ())) for message in ok(visitor.get())["messages"]] == [1, 0]
    assert len(visitor.events("message:discard")) == 4


def test_files_count_against_the_budget(visitor):
    with scripted_model("OK."):
        visitor.say("Look", attachments=[visitor.upload("mug.jpg", photo())])
    assert DailyUsage.objects.get(model="default").input_tokens > 1600


def test_what_is_too_long_for_the_model_goes_as_shortened_text_and_spares_the_conversation(visitor):
    book = visitor.upload("book.pdf", pdf(*(line(f"Chapter {number}", 700) for number in range(30))))
    with scripted_model("Hello.", "OK.") as model:
        visitor.say("I am Ana.")
        visitor.say("Sum these up", attachments=[book, visitor.upload("log.txt", b"word " * 100_000)])
    request = model.requests[-1]
    assert not files_sent(request) and request.history[0].text == "I am Ana."
    assert "Chapter 29" in read(request) and "The rest of its text is left out" in read(request)


def test_a_request_holds_only_the_newest_five_files(visitor):
    ids = [visitor.upload(f"{number}.jpg", photo()) for number in range(6)]
    with scripted_model("OK.", "OK.") as model:
        visitor.say("These", attachments=ids[:2])
        visitor.say("And these", attachments=ids[2:])
    assert len(sent := files_sent(model.requests[-1])) == 5 and "5.jpg" in sent


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("rejected", "Could not process image"),
        ("rejected", "Bad request"),
        ("too_long", "HTTP 413"),
        ("unavailable", "image input is not supported"),
    ],
)
def test_a_file_that_the_service_refuses_is_left_out_from_then_on(visitor, kind, words):
    def answer(request):
        return ProviderError(kind, words) if "bad.jpg" in files_sent(request) else "OK."

    with scripted_model(*[answer] * 9) as model:
        visitor.say("This", attachments=[visitor.upload("good.jpg", photo())])
        assert visitor.say("That", attachments=[visitor.upload("bad.jpg", photo())])["status"] == "done"
        assert "could not be sent to you" in read(model.requests[-1])
        model.requests.clear()
        visitor.say("Or this", attachments=[visitor.upload("next.jpg", photo())])
    [request] = model.requests
    assert files_sent(request) == ["good.jpg", "next.jpg"] and "would not take it" in read(request)


def test_an_outage_does_not_count_against_a_file(visitor):
    with scripted_model(ProviderError("unavailable", "HTTP 503"), "OK.", "OK.") as model:
        visitor.say("This", attachments=[visitor.upload("mug.jpg", photo())])
        visitor.say("And now?")
    assert list(map(files_sent, model.requests)) == [["mug.jpg"], [], ["mug.jpg"]]


def test_a_file_that_a_content_filter_refused_is_not_sent_again(visitor):
    with scripted_model(ProviderError("filtered", "content_filter"), "OK.") as model:
        assert visitor.say("", attachments=[visitor.upload("rude.jpg", photo())])["status"] == "error"
        assert visitor.say("Sorry.")["status"] == "done"
    assert not files_sent(model.requests[-1]) and "rude" not in read(model.requests[-1])


def test_chat_takes_paths_open_files_and_bytes(tmp_path):
    (path := tmp_path / "mug.jpg").write_bytes(photo())
    chat = Chat()
    with scripted_model("OK.") as model, path.open("rb") as file:
        uploads = [chat.upload(path), chat.upload(file), chat.upload(INVOICE, "invoice.pdf")]
        chat.send("Look", attachments=[each.id for each in uploads])
    assert files_sent(model.requests[0]) == ["mug.jpg", "mug-2.jpg", "invoice.pdf"]


def test_signing_in_keeps_the_files_of_the_conversation_and_of_the_draft(visitor, user):
    sent, in_draft = visitor.upload(), visitor.upload()
    with scripted_model("OK.", "OK."):
        visitor.say("Look", attachments=[sent])
        customer = Uploader(user).open(previousToken=visitor.token).joining(visitor)
        customer.say("And this", attachments=[in_draft])
    assert (customer.fetch(sent).status_code, visitor.fetch(sent).status_code) == (200, 401)


@pytest.mark.parametrize("how", ["by the visitor", "with the user", "by retention"])
def test_files_go_with_their_conversation(reads, user, how):
    customer = Uploader(user).open()
    with scripted_model("OK."):
        customer.say("Look", attachments=[customer.upload("long.txt", b"word " * 1_000_000)])
    if how == "by the visitor":
        customer.request("delete", f"conversations/{customer.conversation_id}/")
    elif how == "with the user":
        customer.upload()
        user.delete()
    else:
        Inbox.objects.update(retention_days=1)
        Conversation.objects.update(updated_at=timezone.now() - timedelta(days=2))
        delete_expired()
    assert not Attachment.objects.exists() and not AttachmentChunk.objects.exists()


def test_an_upload_that_is_never_sent_expires(visitor):
    sent, forgotten = visitor.upload(), visitor.upload()
    with scripted_model("OK."):
        visitor.say("Look", attachments=[sent])
    Attachment.objects.update(created_at=timezone.now() - timedelta(hours=25))
    fresh = visitor.upload()
    assert refusal(visitor.try_say("Look", attachments=[forgotten])) == (404, "unknown_attachment")
    delete_expired()
    assert {str(each.pk) for each in Attachment.objects.all()} == {sent, fresh}
