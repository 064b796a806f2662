"""The operator's door. It loads with every process, so its views import the engine only when they run."""

from django.contrib import admin

from ..models import ApiKey, Approval, Conversation, Inbox
from .approvals import ApprovalAdmin
from .conversations import ConversationAdmin
from .inboxes import InboxAdmin
from .keys import ApiKeyAdmin

__all__ = ["ApiKeyAdmin", "ApprovalAdmin", "ConversationAdmin", "InboxAdmin", "register"]


def register(site: admin.AdminSite) -> None:
    """Adds the assistant's pages to a site. The default site has them already."""
    site.register(Inbox, InboxAdmin)
    site.register(Approval, ApprovalAdmin)
    site.register(Conversation, ConversationAdmin)
    site.register(ApiKey, ApiKeyAdmin)


register(admin.site)
