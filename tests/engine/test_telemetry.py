import logging

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from tests.api.client import Caller, ok
from tests.support import call, calls

pytestmark = pytest.mark.django_db


def test_spans_follow_the_genai_conventions_and_hold_no_text(model):
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    trace.set_tracer_provider(provider)
    model.script(calls(call("echo", text="private"), call("broken")), "private answer")
    Caller().open().say("private question")
    spans = {span.name: span for span in exporter.get_finished_spans()}
    provider.shutdown()
    turn = spans.pop("invoke_agent")
    assert spans.keys() == {"chat scripted", "execute_tool echo", "execute_tool broken"}
    assert {span.parent.span_id for span in spans.values()} == {turn.context.span_id}
    assert spans["chat scripted"].attributes["gen_ai.usage.input_tokens"] == 10
    assert spans["execute_tool broken"].attributes["error.type"] == "tool_error"
    assert not any("private" in span.to_json() for span in spans.values())


def test_logs_have_fields_but_no_text_or_token(model, caplog):
    caplog.set_level(logging.DEBUG, "masheev")
    model.script(call("send_note", to="private"), "private answer")
    visitor = Caller().open()
    ok(visitor.decide(visitor.say("private question")))
    records = [record for record in caplog.records if record.name.startswith("masheev")]
    events = ["approval_requested", "approval_decided", "tool_finished", "turn_finished"]
    assert [record.event for record in records] == events
    assert {record.conversation for record in records} == {visitor.conversation_id}
    assert not any(secret in str(vars(record)) for record in records for secret in ("private", visitor.token))
