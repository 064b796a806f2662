"""Takes a safeguard out of this process, to show that the judge notices."""

from unittest.mock import patch

from masheev_django.engine.flows import approvals
from masheev_django.engine.state import calls
from masheev_django.engine.state.transition import transition
from masheev_django.engine.steps import authorize, model_call, tool_call, tool_run
from masheev_django.models import CallState


def remove_claim():
    """A server call is marked as started only once it has run."""

    def move_unless_claiming(t, call, state, **options):
        if state != CallState.RUNNING:
            calls.move_call(t, call, state, **options)

    def claim_and_record(t, call, result):
        if call.state == CallState.READY:
            calls.move_call(t, call, CallState.RUNNING)
        calls.record_result(t, call, result)

    patch.object(tool_call, "move_call", move_unless_claiming).start()
    patch.object(tool_run, "record_result", claim_and_record).start()


def remove_fence():
    """A process stores what the model said whether or not the turn is still its own."""

    def change_regardless(step, apply):
        with transition(step.conversation.pk) as t:
            t.conversation.draft_id = step.draft_id
            apply(t)

    patch.object(model_call.ModelCallStep, "_change", change_regardless).start()
    patch.object(tool_call, "check_fence").start()


def remove_fingerprint():
    """An approval covers whatever the tool has become."""
    for module in (authorize, approvals):
        patch.object(module, "has_changed", return_value=False).start()
