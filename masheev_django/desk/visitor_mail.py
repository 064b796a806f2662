"""Mails a visitor what staff said or decided while they were away."""

import logging
from contextlib import suppress
from email.utils import parseaddr
from typing import Any
from urllib.parse import urlsplit
from uuid import UUID

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.mail import EmailMessage, get_connection
from django.dispatch import receiver
from django.urls import get_script_prefix, reverse
from django.utils import translation
from django.utils.translation import gettext as _

from .. import engine
from ..errors import NotFound
from ..models import Conversation

logger = logging.getLogger("masheev.mail")

_TIMEOUT_SECONDS = 15  # for each step, so that an attempt ends before the next one is due


@receiver(engine.mail_due, sender=Conversation)
def send_mail_that_is_due(*, conversation_id: UUID, attempt: int, **kwargs: object) -> None:
    try:
        if mail := engine.begin_mail(conversation_id, attempt):
            with translation.override(mail.language or settings.LANGUAGE_CODE):
                _send(mail, _compose(mail))
    except NotFound:
        pass
    except (OSError, ImproperlyConfigured) as error:
        # A mail server's own words may hold the address.
        cause = error if isinstance(error, ImproperlyConfigured) else type(error).__name__
        about = {"conversation": str(conversation_id)}
        logger.error("A mail to a visitor failed, and will be tried again: %s", cause, extra=about)


def _send(mail: engine.VisitorMail, message: EmailMessage) -> None:
    connection: Any = get_connection()
    if getattr(connection, "timeout", 0) is None:
        connection.timeout = _TIMEOUT_SECONDS
    try:
        connection.open()
        if connection.send_messages([message]):
            engine.record_mail_sent(mail)  # before closing, which may fail after the mail was taken
    finally:
        with suppress(OSError):
            connection.close()


def _compose(mail: engine.VisitorMail) -> EmailMessage:
    link = _link(mail)
    host = urlsplit(link).hostname or ""
    name = " ".join(mail.inbox.name.split()) or host
    subject = _("Our team has answered") if mail.is_answer else _("Your request has expired")
    paragraphs = []
    if mail.is_answer:
        paragraphs.append(_("Our team has answered you in your chat on {site}.").format(site=host))
    paragraphs += [each if isinstance(each, str) else engine.describe_decision(each) for each in mail.news]
    paragraphs.append(_("Open the conversation:") + f"\n{link}")
    if mail.conversation.user_id is None:
        warning = _("The link works for {days} days. Anyone who has it can read the conversation.")
        paragraphs.append(warning.format(days=engine.LINK_LIFETIME.days))
    if mail.contact and not mail.contact.verified_at:
        paragraphs.append(_("If you did not leave this address in a chat, you can ignore this mail."))
    domain = parseaddr(settings.DEFAULT_FROM_EMAIL)[1].rpartition("@")[2].encode("idna").decode()
    return EmailMessage(
        f"[{name}] {subject}",
        "\n\n".join(paragraphs),
        to=[mail.to],
        reply_to=[mail.inbox.email] if mail.inbox.email else None,
        headers={
            # The same in each attempt, so that a mailbox can drop a second copy.
            "Message-ID": f"<{mail.conversation.pk.hex}.{mail.last_seq}@{domain}>",
            "Auto-Submitted": "auto-generated",
        },
    )


def _link(mail: engine.VisitorMail) -> str:
    path = reverse("masheev:linked-conversation", args=[mail.conversation.pk])
    prefix = (settings.FORCE_SCRIPT_NAME or mail.script_prefix).rstrip("/")
    key = f"?key={engine.sign_link(mail.contact)}" if mail.contact else ""
    return f"{_origin(mail)}{prefix}/{path.removeprefix(get_script_prefix())}{key}"


def _origin(mail: engine.VisitorMail) -> str:
    """Never the visitor's `Host`, with which they could send a stranger anywhere in the site's name."""
    if origin := mail.inbox.site_url or mail.origin:
        return origin.rstrip("/")
    for host in settings.ALLOWED_HOSTS:
        if "." in host.lstrip(".") and host[-1].isalpha():  # not *, localhost or an IP address
            return f"https://{host.lstrip('.')}"
    raise ImproperlyConfigured(f"Its link needs the site address of the inbox {mail.inbox.slug!r}.")
