"""Each is sent after its change is committed. A receiver that raises is logged and undoes nothing."""

from django.dispatch import Signal

approval_requested = Signal()  # sender=Approval, approval
approval_decided = Signal()  # sender=Approval, approval; also when it expires or is cancelled
tool_finished = Signal()  # sender=ToolCall, call
turn_finished = Signal()  # sender=Conversation, conversation, turn
handoff_requested = Signal()  # sender=Conversation, conversation
reply_needed = Signal()  # sender=Conversation, conversation; a follow-up waits; ten minutes apart at least
message_created = Signal()  # sender=Message, message, conversation; a visitor's, the assistant's or staff's
budget_low = Signal()  # sender=Inbox, inbox, spent, budget; once a day, at 80%
budget_refused = Signal()  # sender=Inbox, inbox, share; at the day's first, and when many are shut out
