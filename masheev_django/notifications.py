"""Mails an inbox's staff when something needs them. No mail holds anything that a visitor said."""

from collections.abc import Callable
from functools import wraps
from typing import Any
from uuid import UUID

from django.apps import apps
from django.conf import settings
from django.core.mail import send_mail
from django.dispatch import receiver
from django.template.defaultfilters import floatformat
from django.urls import NoReverseMatch, get_script_prefix, reverse
from django.utils.translation import gettext, override
from django.utils.translation import gettext_lazy as _

from . import engine, signals
from .models import Approval, Approver, Conversation, Inbox, Role, Session

MOST_MAILS_PER_HOUR = 60  # of each kind, for one inbox
_HANDOFF_QUIET_SECONDS = 600
_REFUSAL_CAUSES = {
    "visitor": _("One visitor has used their share for now."),
    "address": _("The guests at one address have used their share for now."),
    "network": _("The guests on one network have used their share for now."),
    "guests": _("Guests have used their share for now. Signed-in visitors are not held to it."),
    "inbox": _("Today's tokens are used up, so nobody gets an answer."),
    "request": _("Too few of today's tokens were left to answer it."),
}


def _in_the_sites_language(mail: Callable[..., None]) -> Callable[..., None]:
    """Staff do not read whatever language the visitor has."""

    @wraps(mail)
    def send(**kwargs: Any) -> None:
        with override(settings.LANGUAGE_CODE):
            mail(**kwargs)

    return send


@receiver(signals.approval_requested, sender=Approval)
@_in_the_sites_language
def mail_about_approval(*, approval: Approval, **kwargs: Any) -> None:
    if approval.approver == Approver.STAFF and (inbox := approval.inbox).notify_emails:
        session_id = approval.call.session_id if approval.call else None
        news = gettext("A request to run %(tool)s waits for a member of staff to approve or decline it.")
        news %= {"tool": approval.tool_name}
        _mail(inbox, gettext("A request waits for approval"), news, approval, session_id)


@receiver(signals.handoff_requested, sender=Conversation)
@_in_the_sites_language
def mail_about_handoff(*, conversation: Conversation, **kwargs: Any) -> None:
    if conversation.is_trial or not (inbox := conversation.inbox).notify_emails:
        return
    # A visitor can ask and take it back as often as they like. It is news again once staff have replied.
    replies = conversation.messages.filter(role=Role.STAFF).count()
    if engine.count_mail(f"handoff:{conversation.pk}:{replies}", _HANDOFF_QUIET_SECONDS) == 1:
        news = gettext("The assistant is silent in this conversation until someone replies or hands it back.")
        _mail(
            inbox, gettext("A visitor waits for a person"), news, conversation, _latest_session(conversation)
        )


@receiver(signals.reply_needed, sender=Conversation)
@_in_the_sites_language
def mail_about_follow_up(*, conversation: Conversation, **kwargs: Any) -> None:
    if not conversation.is_trial and (inbox := conversation.inbox).notify_emails:
        news = gettext(
            "A visitor has written again in a conversation that staff have. The assistant is silent in it."
        )
        _mail(inbox, gettext("A visitor needs a reply"), news, conversation, _latest_session(conversation))


def _latest_session(conversation: Conversation) -> UUID | None:
    return conversation.turns.values_list("session_id", flat=True).last()


@receiver(signals.budget_low, sender=Inbox)
@_in_the_sites_language
def mail_about_low_budget(*, inbox: Inbox, spent: int, budget: int, **kwargs: Any) -> None:
    news = gettext(
        "It has used %(spent)s of its %(budget)s tokens for today. Visitors' shares shrink with the rest."
    )
    news %= {"spent": floatformat(spent, "0g"), "budget": floatformat(budget, "0g")}
    _mail_about_budget(inbox, gettext("Most of today's budget is used"), news)


@receiver(signals.budget_refused, sender=Inbox)
@_in_the_sites_language
def mail_about_refusal(*, inbox: Inbox, share: str, **kwargs: Any) -> None:
    further = gettext("The inbox's Usage page counts any further refusals today.")
    _mail_about_budget(inbox, gettext("The budget refused a message"), f"{_REFUSAL_CAUSES[share]} {further}")


def _mail_about_budget(inbox: Inbox, subject: str, news: str) -> None:
    if inbox.notify_emails:
        advice = gettext('The budget starts again at midnight UTC. To allow more, raise "Tokens per day".')
        if path := _admin_path(inbox):
            advice += f" {_in_the_admin(path)}"
        _send(inbox, subject, [news, advice])


def _mail(
    inbox: Inbox, subject: str, news: str, row: Approval | Conversation, session_id: UUID | None
) -> None:
    sent = engine.count_mail(f"{inbox.pk}:{row._meta.model_name}", 3600)
    if sent > MOST_MAILS_PER_HOUR:
        return
    paragraphs = [news, _link(row, session_id)]
    if sent == MOST_MAILS_PER_HOUR:
        paragraphs.append(
            gettext("So many have come that no more of these are sent this hour. The admin has them all.")
        )
    _send(inbox, subject, paragraphs)


def _send(inbox: Inbox, subject: str, paragraphs: list[str]) -> None:
    name = " ".join(str(inbox).split())
    send_mail(f"[{name}] {subject}", "\n\n".join(filter(None, paragraphs)), None, inbox.notify_emails)


def _link(row: Approval | Conversation, session_id: UUID | None) -> str:
    if not (path := _admin_path(row)):
        return ""
    # A visitor may ask for a person before saying anything, and so before any session has spoken.
    lookup = {"pk": session_id} if session_id else {"visitor": row.visitor, "inbox": row.inbox_id}
    visit = Session.objects.filter(**lookup).values_list("visit", flat=True).first() or {}
    path = (visit.get("script_name") or get_script_prefix()) + path.removeprefix(get_script_prefix())
    # A site that accepts any host lets the visitor choose it, and with it where staff would sign in.
    if not visit.get("host") or "*" in settings.ALLOWED_HOSTS:
        return _in_the_admin(path)
    return f"{'https' if visit.get('secure') else 'http'}://{visit['host']}{path}"


def _in_the_admin(path: str) -> str:
    return gettext("It is in the admin, at %(path)s") % {"path": path}


def _admin_path(row: Approval | Conversation | Inbox) -> str:
    if not apps.is_installed("django.contrib.admin"):
        return ""
    from django.contrib.admin.sites import all_sites

    for name in sorted({site.name for site in all_sites}, key=lambda name: (name != "admin", name)):
        try:
            return reverse(f"{name}:masheev_{row._meta.model_name}_change", args=[row.pk])
        except NoReverseMatch:
            continue
    return ""
