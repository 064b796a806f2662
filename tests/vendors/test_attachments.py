"""A visitor's files, through the real engine, in each vendor's own form."""

import json
import os
from base64 import b64encode, urlsafe_b64encode

import pytest

from masheev_django import Attachment, Chat
from masheev_django.models import Inbox
from tests.attachments.samples import INVOICE, SCAN, photo
from tests.support.model_server import call

from .anthropic import Anthropic
from .bedrock import Bedrock
from .compatible import DeepSeek, GeminiCompatible, LlamaCpp, Mistral, Ollama, OpenRouter
from .gemini import Gemini
from .openai import OpenAI
from .scenarios import answers
from .stand_in import rule


@pytest.fixture
def chat(stand_in):
    Inbox.objects.update(attachments_allowed=True)
    return Chat()


def send_files(chat, text=""):
    uploads = [chat.upload(photo(), "mug.jpg"), chat.upload(INVOICE, "Rechnung_№1 (2).pdf")]
    return chat.send(text, attachments=[each.id for each in uploads])


def holds(request, kind):
    data, sent = (
        next(each for each in Attachment.objects.all() if each.kind == kind).read(),
        json.dumps(request),
    )
    return any(encode(data).decode().rstrip("=") in sent for encode in (b64encode, urlsafe_b64encode))


@pytest.mark.parametrize("vendor", [OpenAI, Anthropic, Gemini, Bedrock, OpenRouter])
def test_a_service_is_sent_an_image_and_a_pdf_in_each_request(stand_in, chat, vendor):
    server = stand_in(vendor, INPUTS=["image", "pdf"])
    server.script(call("echo", text="hi"), "A mug.")
    assert send_files(chat).content == "A mug.", server.refusals
    answers(server, chat)
    assert [holds(each, "image") and holds(each, "pdf") for each in server.requests] == [True] * 3
    assert not server.refusals


@pytest.mark.parametrize("vendor", [GeminiCompatible, Mistral, Ollama, LlamaCpp])
def test_a_service_that_reads_only_images_gets_a_pdfs_text(stand_in, chat, vendor):
    server = stand_in(vendor, INPUTS=["image"])
    server.script("A mug.")
    assert send_files(chat, "Look").content == "A mug.", server.refusals
    [request] = server.requests
    assert holds(request, "image") and not holds(request, "pdf") and "Invoice 4711" in str(request)


@pytest.mark.parametrize("vendor", [OpenAI, Anthropic, OpenRouter])
def test_a_large_scan_arrives_whole(stand_in, chat, vendor):
    server = stand_in(vendor, INPUTS=["pdf"])
    server.script("A scan.")
    scan = chat.upload(
        SCAN + b"%" + os.urandom(300_000).hex().encode() + b"\n" + SCAN[SCAN.rindex(b"startxref") :],
        "scan.pdf",
    )
    assert chat.send("", attachments=[scan.id]).content == "A scan.", server.refusals
    assert holds(server.requests[0], "pdf")


def test_a_fallback_that_reads_no_files_is_told_of_them(stand_in, chat):
    second = stand_in(DeepSeek, "second")
    stand_in(Anthropic, INPUTS=["image", "pdf"], FALLBACK="second", API_KEY="wrong")
    second.script("An invoice.")
    assert send_files(chat, "Look").content == "An invoice."
    [request] = second.requests
    assert not holds(request, "image") and "Invoice 4711" in str(request)


class AnthropicThatChokes(Anthropic):
    @rule("https://github.com/anthropics/anthropic-sdk-python/issues/903")
    def readable_pdf(self, exchange):
        if "application/pdf" in str(exchange.body):
            yield "Could not process PDF"


def test_a_pdf_that_the_service_cannot_process_goes_as_text_and_is_refused_once(stand_in, chat):
    server = stand_in(AnthropicThatChokes, INPUTS=["image", "pdf"])
    server.script(call("echo", text="hi"), "An invoice.")
    assert send_files(chat, "Look").content == "An invoice."
    answers(server, chat)
    assert [refusal.rule for refusal in server.refusals].count("readable_pdf") == 1
    assert "Invoice 4711" in str(server.requests[-1])
