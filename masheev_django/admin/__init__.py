"""The assistant's pages in the Django admin."""

from django.contrib import admin

from ..models import ApiKey, Approval, Article, Conversation, Inbox, PageSource, Queue, VisitorLookup
from .api_keys import ApiKeyAdmin
from .approvals import ApprovalAdmin
from .conversations.model_admin import ConversationAdmin
from .conversations.visitor_pages import VisitorLookupAdmin
from .desk.queue import QueueAdmin
from .inboxes.model_admin import InboxAdmin
from .knowledge.articles import ArticleAdmin
from .knowledge.site_pages import PageSourceAdmin

__all__ = [
    "ApiKeyAdmin",
    "ApprovalAdmin",
    "ArticleAdmin",
    "ConversationAdmin",
    "InboxAdmin",
    "PageSourceAdmin",
    "QueueAdmin",
    "VisitorLookupAdmin",
    "register",
]


def register(site: admin.AdminSite) -> None:
    """Adds the assistant's pages to a site. The default site has them already."""
    site.register(Queue, QueueAdmin)
    site.register(VisitorLookup, VisitorLookupAdmin)
    site.register(Inbox, InboxAdmin)
    site.register(Approval, ApprovalAdmin)
    site.register(Conversation, ConversationAdmin)
    site.register(ApiKey, ApiKeyAdmin)
    site.register(Article, ArticleAdmin)
    site.register(PageSource, PageSourceAdmin)


register(admin.site)
