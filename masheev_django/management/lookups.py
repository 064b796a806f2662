"""Turns command-line names into rows."""

from typing import Any

from django.contrib.auth import get_user_model
from django.core.management import CommandError

from .. import engine
from ..errors import NotFound
from ..models import Inbox


def named_inbox(slug: str) -> Inbox:
    try:
        return engine.find_inbox(slug)
    except NotFound as error:
        raise CommandError(
            f"{error} There are: {', '.join(Inbox.objects.values_list('slug', flat=True))}."
        ) from None
    except engine.DATABASE_UNUSABLE as error:
        raise CommandError(engine.describe_database_error(error)) from None


def named_user(name: str) -> Any:
    users = get_user_model()
    try:
        user = users._default_manager.get_by_natural_key(name.strip())
    except users.DoesNotExist:
        raise CommandError(f"No user has the {users.USERNAME_FIELD} {name!r}.") from None
    if not user.is_active:
        raise CommandError(f"The user {name!r} is disabled.")
    return user
