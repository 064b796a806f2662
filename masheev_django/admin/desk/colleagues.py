"""Finds the staff to whom a conversation can be assigned."""

from copy import copy
from typing import Any

from django.contrib.admin import AdminSite
from django.contrib.auth import get_user_model
from django.core.exceptions import ValidationError
from django.http import HttpRequest

from ...models import Conversation
from ...text import storable
from ..shared.base import has_permission
from ..shared.scope import inbox_ids

_MOST_STAFF = 300


def who_may_reply(site: AdminSite, request: HttpRequest, conversation: Conversation) -> list[Any]:
    """It asks the site's own permissions and scope about each of the staff, so it is loaded on demand."""
    model: Any = get_user_model()
    flags = {"is_staff", "is_active"} & {field.name for field in model._meta.fields}
    staff = model._default_manager.filter(**dict.fromkeys(flags, True)).order_by(model.USERNAME_FIELD)
    return [user for user in staff[:_MOST_STAFF] if _may_reply(site, request, user, conversation)]


def find_colleague(site: AdminSite, request: HttpRequest, conversation: Conversation, key: str) -> Any:
    """Returns the user with this primary key, or `None` unless they may reply to the conversation."""
    try:
        user = get_user_model()._default_manager.filter(pk=storable(key)).first()
    except (ValueError, ValidationError):
        return None
    return user if user and _may_reply(site, request, user, conversation) else None


def _may_reply(site: AdminSite, request: HttpRequest, user: Any, conversation: Conversation) -> bool:
    theirs = copy(request)
    theirs.user = user
    if not (site.has_permission(theirs) and has_permission(theirs, "reply_conversation")):
        return False
    ids = inbox_ids(theirs)
    return ids is None or conversation.inbox_id in ids
