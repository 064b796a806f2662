"""A visitor's share of storage for what their pages return. Cards cost no tokens, so no budget bounds it."""

import logging

from ...conf import limits
from ...models import Session
from ...tools import IN_PROCESS, Result, failure, model_text
from ...tools.json_values import json_size
from . import counters

logger = logging.getLogger("masheev.engine")

_FREE_BYTES = 8 * 1024  # smaller results are bounded by the rate of messages
_KEPT_CHARS = 1500
_NOT_KEPT = (
    "The tool ran. This user's pages have returned too much lately, so nothing was shown to the user, "
    "and this is only the start of its result:\n"
)


def within_share(session: Session, result: Result) -> Result:
    """Counts a client's result, and returns what is to be stored of it."""
    limit = limits().result_bytes_per_hour
    trusted = session.api_key_id is not None or session.visit.get("authenticator") == IN_PROCESS
    if limit is None or trusted or (size := json_size(result)) <= _FREE_BYTES:
        return result
    key = f"results:{session.visitor}"
    total = counters.add({key: size}, 3600)[key].value
    if total <= limit:
        return result
    if total - size <= limit:
        logger.warning("A visitor has passed LIMITS['RESULT_BYTES_PER_HOUR'], so results are cut short.")
    return cut_short(result)


def cut_short(result: Result) -> Result:
    """Keeps the outcome, which the model must hear whatever the size."""
    text = _NOT_KEPT + model_text(result)[:_KEPT_CHARS]
    return {"success": True, "data": text} if result["success"] else failure(text)
