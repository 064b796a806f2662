"""Moves conversations. Doors import only this module; docs/architecture.md explains the folders behind it.

Call the sync functions through `run_command`, or from a coroutine through `arun_db`.
"""

from .attachments.deleting import discard_upload
from .attachments.fetching import attachment_chunks, own_attachment
from .attachments.sending import file_parts
from .attachments.uploading import check_upload, missing_for_attachments, receive_upload, store_upload
from .base.broker import TASK_NAME, task_queue_problem
from .base.current_worker import is_serving, serving_loop
from .base.db import must_run_inline, write_transaction
from .base.db_queue import (
    Payer,
    is_paced,
    note_own_request,
    on_behalf_of,
    on_request_finished,
    on_request_started,
)
from .base.identity import authenticate, reauthenticate
from .base.non_atomic import non_atomic
from .base.sqlite_locks import protect_site_transactions
from .base.threads import DATABASE_DOWN, DATABASE_UNUSABLE, arun_db, describe_database_error
from .base.tokens import estimate_tokens
from .completion.advice import ADVICE
from .completion.complete import Completion, complete
from .completion.provider_pool import ProviderPool, test_providers
from .delivery.feed import Feed, Frame, follow_conversation
from .delivery.waiting import wait_for_events, wait_for_turn
from .flows.approvals import decide_as_staff, decide_as_visitor, why_not_decide, why_void, withdraw_request
from .flows.arrivals import report_arrival
from .flows.client_calls import abandon_unread_answers, answer_call, report_progress
from .flows.cookies import exchange_cookies, forget_cookies_at_logout, has_view_tools
from .flows.desk.contact import leave_address, read_waiting, report_seen
from .flows.desk.links import (
    LINK_LIFETIME,
    contact_for_key,
    find_linked,
    link_session,
    may_write_by_link,
    read_by_link,
    redeem_link,
    sign_link,
    write_by_link,
)
from .flows.desk.notes import add_note, mark_checked
from .flows.desk.visitor_mail import VisitorMail, begin_mail, describe_decision, record_mail_sent
from .flows.erasure import delete_conversation, erase_visitor, on_user_deleted
from .flows.handoff import assign, hand_back, reply_as_staff, request_handoff, resolve, take_over
from .flows.knowledge import search_knowledge
from .flows.messages import (
    Receipt,
    check_consent,
    find_conversation_by_name,
    rate_message,
    request_stop,
    retry_turn,
    send_message,
    start_conversation,
)
from .flows.page_instructions import sign_instructions
from .flows.queries import (
    conversations_of,
    has_message,
    latest_visitor_event,
    list_conversations,
    own_conversation,
    read_transcript,
    read_turn,
)
from .flows.regeneration import regenerate
from .flows.sessions import (
    Caller,
    check_not_signed_out,
    create_django_session,
    end_at_logout,
    find_api_key,
    find_inbox,
    in_process_caller,
    open_session,
    payer_of_caller,
    save_in_write_queue,
    shared_key_session,
    update_tools,
    user_visitor,
    was_signed_out,
)
from .flows.withdrawal import (
    cancel_requests_of_key,
    cancel_waiting_calls,
    on_key_deleted,
    on_key_saved,
    on_user_saved,
)
from .knowledge.hits import Hit
from .knowledge.indexer import index_everything, request_reading
from .knowledge.sources import articles_changed, on_article_changed, on_inbox_saved, on_pages_changed
from .knowledge.states import SourceState, source_states, states_of
from .limits.budget import estimated_tokens, least_budget, tokens_left
from .limits.payers import payer_of
from .limits.rates import count_mail
from .limits.shares import daily_tokens, first_share
from .limits.usage import today
from .prompt.contributors import offered_tools
from .results.reading import Period, Results, results_of
from .results.totals import zone_of as results_zone
from .runtime.background_calls import run_background_call
from .runtime.commands import ensure_worker, run_command, run_with_worker
from .runtime.lifecycle import start_on_own_thread, start_on_this_loop, start_with_request, stop_serving
from .state.serializers import appearance
from .state.transition import tick
from .state.waiting.office_hours import read_office_hours
from .state.waiting.unseen import mail_due
from .steps.authorize import run_without_approval
from .steps.staff_draft import draft_reply
from .toolsets.available import find_server_tool
from .toolsets.page import PAGE_TOOLS, page_tool_switch

__all__ = [
    "ADVICE",
    "DATABASE_DOWN",
    "DATABASE_UNUSABLE",
    "LINK_LIFETIME",
    "PAGE_TOOLS",
    "TASK_NAME",
    "Caller",
    "Completion",
    "Feed",
    "Frame",
    "Hit",
    "Payer",
    "Period",
    "ProviderPool",
    "Receipt",
    "Results",
    "SourceState",
    "VisitorMail",
    "abandon_unread_answers",
    "add_note",
    "answer_call",
    "appearance",
    "articles_changed",
    "arun_db",
    "assign",
    "attachment_chunks",
    "authenticate",
    "begin_mail",
    "cancel_requests_of_key",
    "cancel_waiting_calls",
    "check_consent",
    "check_not_signed_out",
    "check_upload",
    "complete",
    "contact_for_key",
    "conversations_of",
    "count_mail",
    "create_django_session",
    "daily_tokens",
    "decide_as_staff",
    "decide_as_visitor",
    "delete_conversation",
    "describe_database_error",
    "describe_decision",
    "discard_upload",
    "draft_reply",
    "end_at_logout",
    "ensure_worker",
    "erase_visitor",
    "estimate_tokens",
    "estimated_tokens",
    "exchange_cookies",
    "file_parts",
    "find_api_key",
    "find_conversation_by_name",
    "find_inbox",
    "find_linked",
    "find_server_tool",
    "first_share",
    "follow_conversation",
    "forget_cookies_at_logout",
    "hand_back",
    "has_message",
    "has_view_tools",
    "in_process_caller",
    "index_everything",
    "is_paced",
    "is_serving",
    "latest_visitor_event",
    "least_budget",
    "leave_address",
    "link_session",
    "list_conversations",
    "mail_due",
    "mark_checked",
    "may_write_by_link",
    "missing_for_attachments",
    "must_run_inline",
    "non_atomic",
    "note_own_request",
    "offered_tools",
    "on_article_changed",
    "on_behalf_of",
    "on_inbox_saved",
    "on_key_deleted",
    "on_key_saved",
    "on_pages_changed",
    "on_request_finished",
    "on_request_started",
    "on_user_deleted",
    "on_user_saved",
    "open_session",
    "own_attachment",
    "own_conversation",
    "page_tool_switch",
    "payer_of",
    "payer_of_caller",
    "protect_site_transactions",
    "rate_message",
    "read_by_link",
    "read_office_hours",
    "read_transcript",
    "read_turn",
    "read_waiting",
    "reauthenticate",
    "receive_upload",
    "record_mail_sent",
    "redeem_link",
    "regenerate",
    "reply_as_staff",
    "report_arrival",
    "report_progress",
    "report_seen",
    "request_handoff",
    "request_reading",
    "request_stop",
    "resolve",
    "results_of",
    "results_zone",
    "retry_turn",
    "run_background_call",
    "run_command",
    "run_with_worker",
    "run_without_approval",
    "save_in_write_queue",
    "search_knowledge",
    "send_message",
    "serving_loop",
    "shared_key_session",
    "sign_instructions",
    "sign_link",
    "source_states",
    "start_conversation",
    "start_on_own_thread",
    "start_on_this_loop",
    "start_with_request",
    "states_of",
    "stop_serving",
    "store_upload",
    "take_over",
    "task_queue_problem",
    "test_providers",
    "tick",
    "today",
    "tokens_left",
    "update_tools",
    "user_visitor",
    "wait_for_events",
    "wait_for_turn",
    "was_signed_out",
    "why_not_decide",
    "why_void",
    "withdraw_request",
    "write_by_link",
    "write_transaction",
]
