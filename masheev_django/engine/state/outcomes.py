"""Words for the model about calls that have no result of their own. Each reason fits after "because"."""

from ...models import CallState, Voided
from ...tools import Result, failure

STOPPED = "the user stopped the turn"
SUPERSEDED = "the user sent a new message instead"
WITHDRAWN = "the user withdrew the request"
HANDED_OFF = "a person took over the conversation"
SIGNED_IN = "the user signed in meanwhile"
SIGNED_OUT = "the user's session has ended"
DELETED = "the conversation was deleted"
TURN_FAILED = "the turn failed"
TIMED_OUT = "it did not finish in time"
RUNNER_LOST = "the server that ran it went away"
PAGE_LOST = "the page that ran it went away, or lost its connection"
ANSWER_TOO_LARGE = "its result was too large for the server to read"
NO_PAGE = "no open page could run it"
PAGE_NOT_OPENED = "it came after open_page, and open_page did not succeed"
NO_WORKER = "no background worker took it"
NOT_AVAILABLE = "this tool is not available to this user now"
APPROVAL_EXPIRED = "nobody approved it in time"
CHECK_FAILED = "the site could not check whether it is allowed"
VISITOR_BUSY = "an earlier action for this user is still running"
EARLIER_CALL_RUNS = "the call before it has not finished, and the two must not overlap"
SERVER_BUSY = "the server was too busy to start it"
CUT_OFF = "your output was cut off at the token limit before the arguments were complete"
TOO_MANY_REQUESTS = "this user already has too many requests waiting for staff"
COOKIE_CHANGED = (
    "the site keeps some or all of this change in a cookie that could not be stored: the user's browser "
    "had changed it meanwhile, or no browser would take it. What the browser holds is as it was"
)
NOWHERE_TO_KEEP = (
    "the site keeps some or all of this change in a cookie or in the user's session, and that part was lost, "
    "since the user has signed out or their session has ended"
)
OVER_LIMIT = "this turn has reached its limit of tool calls"

AWAITING_STAFF = (
    "Awaiting staff approval. It has not run yet. Do not call it again: you will get a notice of the outcome."
)
WENT_ON = (
    "It was still open when a person took over. Do not call it again: you will get a notice of the outcome."
)
COOKIES_UNSEEN = (
    "The site looked for a cookie that the user's browser could not be asked for just now, "
    "so the user may see something else."
)
COOKIES_UNSENT = (
    "The site keeps some or all of this change in a cookie, which has not reached the user's browser yet. "
    "Say that it is not certain until it has. You will get a notice if it is lost."
)
OF_STATE: dict[str, str] = {
    CallState.SUCCEEDED: "The call succeeded. Do not repeat it.",
    CallState.FAILED: "The call failed.",
    CallState.DECLINED: "The call was declined, and did not run.",
    CallState.EXPIRED: "Nobody approved the call in time, and it did not run.",
    CallState.CANCELLED: "The call was cancelled, and did not run.",
    CallState.UNKNOWN: "The call's outcome is unknown. Do not repeat it without checking first.",
}
OF_VOIDED: dict[str, str] = {
    Voided.CHANGED: (
        "the tool, or what it would do, has changed since approval was asked for. It needs a new call, "
        "written for the tool as it is now, and a new approval"
    ),
    Voided.DECIDER: "whoever approved it may no longer do so. It needs a new call and a new approval",
    Voided.KEY_REVOKED: "the API key that asked for it was revoked",
    Voided.USER_DISABLED: "the user's account was disabled",
}


def not_run(reason: str) -> Result:
    return failure(f"The tool was not run, and nothing was done, because {reason}.")


def unknown(reason: str) -> Result:
    return failure(
        f"The outcome is unknown, because {reason}. The action may or may not have happened. "
        "Tell the user so, and do not repeat it without checking first."
    )


def cookie_lost(tool_name: str) -> str:
    return (
        f"Your call to {tool_name} may not have taken effect, because {COOKIE_CHANGED}. "
        "Check how things stand, and tell the user."
    )


def declined(approver: str, reason: str) -> Result:
    who = "staff" if approver == "staff" else "the user"
    return not_run(f"{who} declined it" + (f", saying {reason!r}" if reason else ""))
