"""Works out what each conversation adds to its inbox's results."""

from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db.models import Count, Q, QuerySet, Sum
from django.db.models.signals import pre_delete
from django.dispatch import receiver
from django.utils import timezone

from ...models import Approval, Approver, Conversation, Feedback, Message, Outcome, Role

KEPT_FOR = timedelta(days=400)
_TOKENS = ("input_tokens", "cached_tokens", "cache_write_tokens", "output_tokens")
_READ = (
    "inbox_id",
    "created_at",
    "updated_at",
    "version",
    "had_person",
    "person_asked_at",
    "person_replied_at",
)


def countable() -> QuerySet[Conversation]:
    return Conversation.objects.filter(is_trial=False, created_at__gte=timezone.now() - KEPT_FOR).only(*_READ)


def outcomes_of(conversations: Sequence[Conversation]) -> list[Outcome]:
    """Returns an unsaved outcome for each. Its `counts` can be added up; `Results` reads the sum."""
    ids = [conversation.pk for conversation in conversations]
    approvals = Approval.objects.filter(conversation__in=ids).values_list("conversation", "approver")
    went_to_staff = {pk for pk, approver in approvals if approver == Approver.STAFF}
    groups: dict[UUID, list[Any]] = {pk: [] for pk in ids}
    messages = Message.objects.filter(conversation__in=ids).order_by()
    for group in messages.values("conversation", "role", "model", "rating").annotate(
        messages=Count("*"),
        comments=Count("pk", filter=~Q(rating_comment="")),
        **{f"all_{name}": Sum(name) for name in _TOKENS},
    ):
        groups[group["conversation"]].append(group)
    return [_outcome(each, groups[each.pk], each.pk in went_to_staff) for each in conversations]


def _outcome(conversation: Conversation, groups: list[Any], went_to_staff: bool) -> Outcome:
    counts: Counter[str] = Counter()
    feedback = Feedback.NONE
    if any(group["role"] == Role.USER for group in groups) or conversation.had_person:
        counts["conversations"] = 1
        counts["without_person"] = int(not (conversation.had_person or went_to_staff))
    if asked_at := conversation.person_asked_at:
        counts["asked"] = 1
        if replied_at := conversation.person_replied_at:
            counts[f"wait:{_as_shown(replied_at - asked_at)}"] = 1
    for group in groups:
        if group["rating"]:
            counts[group["rating"]] += group["messages"]
            feedback = max(feedback, Feedback.COMMENT if group["comments"] else Feedback.RATING)
        for name in _TOKENS:
            counts[f"{name}:{group['model']}"] += group[f"all_{name}"]
    return Outcome(
        conversation_id=conversation.pk,
        inbox_id=conversation.inbox_id,
        started_at=conversation.created_at,
        version=conversation.version,
        changed_at=conversation.updated_at,
        feedback=feedback,
        counts=dict(+counts),
    )


def _as_shown(wait: timedelta) -> int:
    """Rounds down to the smallest unit that is shown, so that equal waits share one count."""
    seconds = max(int(wait.total_seconds()), 0)
    return seconds - seconds % (1 if seconds < 60 else 60 if seconds < 86_400 else 3600)


@receiver(pre_delete, sender=Conversation)
def _count_before_deletion(*, instance: Conversation, **kwargs: object) -> None:
    """Only adds a row, for `catch_up` to merge. Taking its lock here could deadlock two deletions."""
    for outcome in outcomes_of(rows) if (rows := list(countable().filter(pk=instance.pk))) else ():
        outcome.is_final, outcome.changed_at = True, None
        outcome.save()
