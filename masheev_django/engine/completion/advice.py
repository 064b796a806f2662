"""What a developer can do about each kind of failed model call."""

from ...providers import Failure

ADVICE: dict[Failure, str] = {
    "unavailable": "Check that the server is running and that BASE_URL is its address. If it is only slow, "
    "raise TIMEOUT.",
    "rate_limited": "If this goes on, raise the account's rate limit.",
    "credentials": "Check API_KEY in MASHEEV['MODELS'], or in the environment, and the account's credit.",
    "too_long": "The instructions and tools may be too long for this model. Give it a larger window, and "
    "state that as CONTEXT_TOKENS on its alias.",
    "filtered": "If the text was harmless, check the service's content filter.",
    "rejected": "Check MODEL, BASE_URL and OPTIONS in MASHEEV['MODELS'].",
}
