"""Sends calls to the project's Celery."""

import logging

from ..models import ToolCall

logger = logging.getLogger("masheev.tools")

TASK_NAME = "masheev.run_call"


def enqueue(call: ToolCall) -> bool:
    try:
        from celery import current_app

        current_app.send_task(TASK_NAME, [str(call.pk)], ignore_result=True)
    except Exception:
        logger.exception(
            "The call to %s could not be sent to Celery.", call.name, extra={"call": str(call.pk)}
        )
        return False
    return True
