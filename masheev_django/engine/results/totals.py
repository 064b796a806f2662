"""Keeps each day's sum of outcomes, so that reading a period costs the same however busy it was."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import NamedTuple

from django.conf import settings
from django.db.models import Max, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.utils import timezone

from ...models import Conversation, DayTotal, Feedback, Inbox, Outcome
from ...tools.time_zones import find_zone
from ..base.db import connection, write_transaction
from .counting import KEPT_FOR, countable, outcomes_of

_BATCH = 200
# A change is stamped before it commits, which the site's own transaction may put off.
_LATE_COMMITS = timedelta(minutes=15)
_LOCK = int.from_bytes(b"mshvrslt")


class Day(NamedTuple):
    """One inbox's day in some time zone."""

    inbox_id: int
    start: datetime
    end: datetime

    @classmethod
    def of(cls, inbox_id: int, day: date, zone: tzinfo) -> "Day":
        start, end = (datetime.combine(day + timedelta(days), time(), zone) for days in (0, 1))
        if settings.USE_TZ:
            return cls(inbox_id, start.astimezone(UTC), end.astimezone(UTC))
        return cls(inbox_id, timezone.make_naive(start), timezone.make_naive(end))


def zone_of(inbox: Inbox) -> tzinfo:
    return find_zone(inbox.time_zone)


def catch_up() -> bool:
    """Counts one batch of the conversations that changed or were deleted, and says whether there are more."""
    if not (_changed().exists() or _final().exists()):
        return False
    with _only_counter():
        # In this order, so that a conversation which is deleted meanwhile has the last word.
        changed = outcomes_of(list(_changed()[:_BATCH]))
        final = list(_final()[:_BATCH])
        latest = {outcome.conversation_id: outcome for outcome in (*changed, *final)}
        stored = Outcome.objects.filter(conversation_id__in=latest)
        _add_to_days(latest.values(), [outcome for outcome in stored if not outcome.is_final])
        stored.filter(Q(is_final=False) | Q(pk__in=[outcome.pk for outcome in final])).delete()
        for outcome in final:  # nothing leads back to the visitor
            outcome.pk, outcome.conversation_id = None, None
            outcome.is_final, outcome.feedback = False, Feedback.NONE
        Outcome.objects.bulk_create(latest.values())
    return _BATCH in (len(changed), len(final))


def delete_old_results() -> None:
    cutoff = timezone.now() - KEPT_FOR - timedelta(days=1)
    inboxes = Inbox.objects.values("pk")
    outcomes = Outcome.objects.filter(inbox__in=inboxes, started_at__lt=cutoff)
    for old in (outcomes, DayTotal.objects.filter(end__lt=cutoff)):
        if old.exists():
            with write_transaction():
                old.delete()


def totals_of(days: list[Day]) -> list[Counter[str]]:
    """Returns each day's counts. A day that nobody has asked for yet is added up first."""
    totals = {_day_of(total): total for total in _touching(days)}
    for day in days:
        if day not in totals:
            with _only_counter():
                totals[day] = DayTotal.objects.filter(**day._asdict()).first() or _add_up(day)
    return [Counter(totals[day].counts) for day in days]


@contextmanager
def _only_counter() -> Iterator[None]:
    """Opens a transaction in which nobody else changes a total. On SQLite any write transaction is one."""
    with write_transaction():
        if (database := connection()).vendor == "postgresql":
            with database.cursor() as cursor:
                cursor.execute("SELECT pg_advisory_xact_lock(%s)", [_LOCK])
        yield


def _changed() -> QuerySet[Conversation]:
    """Oldest first, so that the latest outcome tells how far the counting has got."""
    conversations = countable()
    if reached := Outcome.objects.aggregate(at=Max("changed_at"))["at"]:
        conversations = conversations.filter(updated_at__gte=min(reached, timezone.now()) - _LATE_COMMITS)
    counted = Outcome.objects.filter(conversation_id=OuterRef("pk")).values("version")[:1]
    return conversations.exclude(version=Coalesce(Subquery(counted), -1)).order_by("updated_at")


def _final() -> QuerySet[Outcome]:
    return Outcome.objects.filter(is_final=True)


def _add_to_days(added: Iterable[Outcome], replaced: Iterable[Outcome]) -> None:
    changes = [*((outcome, 1) for outcome in added), *((outcome, -1) for outcome in replaced)]
    # Each inbox's usual days are kept ready, so that no page has to add them up.
    inboxes = Inbox.objects.filter(pk__in={outcome.inbox_id for outcome, _ in changes})
    zones = {inbox.pk: zone_of(inbox) for inbox in inboxes.only("time_zone")}
    usual = {
        Day.of(outcome.inbox_id, _date_in(zone, outcome.started_at), zone)
        for outcome, _ in changes
        if (zone := zones.get(outcome.inbox_id))
    }
    totals = list(_touching(usual))
    for total in [*totals, *map(_add_up, usual - set(map(_day_of, totals)))]:
        counts = Counter(total.counts)
        for outcome, sign in changes:
            if outcome.inbox_id == total.inbox_id and total.start <= outcome.started_at < total.end:
                counts.update({name: sign * count for name, count in outcome.counts.items()})
        if (summed := dict(+counts)) != total.counts:
            DayTotal.objects.filter(pk=total.pk).update(counts=summed)


def _date_in(zone: tzinfo, moment: datetime) -> date:
    return (moment if timezone.is_aware(moment) else timezone.make_aware(moment)).astimezone(zone).date()


def _touching(days: Iterable[Day]) -> QuerySet[DayTotal]:
    """Returns the totals, of any time zone, that may overlap these days."""
    if not (days := list(days)):
        return DayTotal.objects.none()
    inboxes, starts, ends = zip(*days, strict=True)
    return DayTotal.objects.filter(inbox__in=set(inboxes), start__lt=max(ends), end__gt=min(starts))


def _day_of(total: DayTotal) -> Day:
    return Day(total.inbox_id, total.start, total.end)


def _add_up(day: Day) -> DayTotal:
    outcomes = Outcome.objects.filter(
        inbox=day.inbox_id, started_at__gte=day.start, started_at__lt=day.end, is_final=False
    )
    counts: Counter[str] = Counter()
    for each in outcomes.values_list("counts", flat=True):
        counts.update(each)
    return DayTotal.objects.create(**day._asdict(), counts=dict(counts))
