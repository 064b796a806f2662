import uuid
from datetime import timedelta
from typing import Any

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models
from django.db.models import Exists, OuterRef, Q, Subquery
from django.db.models.functions import Coalesce, Least
from django.utils import timezone

_RECENT = timedelta(days=30)  # older unknown outcomes would bury the queue on its first day


def fill_queue(apps: Any, editor: Any) -> None:
    """When a person was first asked for was never stored, and so stays empty."""
    conversations, messages, calls = (
        apps.get_model("masheev", name)._base_manager.using(editor.connection.alias)
        for name in ("Conversation", "Message", "ToolCall")
    )
    passed = calls.filter(name="ask_for_a_person", state="succeeded")
    conversations.exclude(handoff="none").update(had_person=True)
    for rows in (messages.filter(role="staff"), passed):
        conversations.filter(pk__in=rows.values("conversation"), had_person=False).update(had_person=True)

    written = messages.filter(conversation=OuterRef("pk"), role="user")
    latest = written.order_by("-created_at").values("created_at")[:1]
    conversations.filter(handoff="requested").update(waiting_since=Coalesce(Subquery(latest), "updated_at"))
    answers = messages.filter(
        conversation=OuterRef("conversation"),
        role__in=("staff", "assistant"),
        created_at__gte=OuterRef("created_at"),
    )
    unanswered = written.filter(~Exists(answers)).order_by("created_at").values("created_at")[:1]
    conversations.filter(handoff="active").update(waiting_since=Subquery(unanswered))

    approvals = apps.get_model("masheev", "Approval")._base_manager.using(editor.connection.alias)
    for success, outcome in ((True, "succeeded"), (False, "failed")):
        approvals.filter(outcome="unknown", call__late_result__success=success).update(outcome=outcome)
    unknown = calls.filter(conversation=OuterRef("pk"), state="unknown", late_result__isnull=True)
    conversations.filter(~Exists(unknown), has_unknown=True).update(has_unknown=False)
    recent = unknown.filter(read_only=False, finished_at__gte=timezone.now() - _RECENT)
    oldest = recent.order_by("finished_at").values("finished_at")[:1]
    conversations.filter(has_unknown=True).update(unknown_since=Subquery(oldest))

    either = Q(waiting_since__isnull=False) | Q(unknown_since__isnull=False)
    earlier = Least(Coalesce("waiting_since", "unknown_since"), Coalesce("unknown_since", "waiting_since"))
    conversations.filter(either, is_trial=False).update(needs_person_since=earlier)
    if editor.connection.vendor == "postgresql":  # which alters no table while its checks are pending
        editor.connection.check_constraints()


class Migration(migrations.Migration):
    dependencies = [
        ("masheev", "0012_add_pages_and_regeneration"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Contact",
            fields=[
                (
                    "conversation",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="contact",
                        serialize=False,
                        to="masheev.conversation",
                    ),
                ),
                ("email", models.EmailField(db_index=True, max_length=254)),
                ("name", models.CharField(blank=True, max_length=100)),
                ("verified_at", models.DateTimeField(null=True)),
                ("link_key", models.UUIDField(default=uuid.uuid4)),
                ("language", models.CharField(blank=True, max_length=35)),
                ("time_zone", models.CharField(blank=True, max_length=64)),
                ("created_at", models.DateTimeField(default=timezone.now)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="DeskEvent",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("position", models.PositiveIntegerField()),
                ("desk_version", models.PositiveIntegerField()),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("asked", "The visitor asked for a person"),
                            ("passed", "The assistant asked for a person"),
                            ("withdrawn", "The visitor went back to the assistant"),
                            ("taken_over", "Taken over"),
                            ("handed_back", "Handed back to the assistant"),
                            ("assigned", "Assigned"),
                            ("resolved", "Resolved"),
                            ("reopened", "Reopened"),
                            ("checked", "An unknown outcome was checked"),
                        ],
                        max_length=11,
                    ),
                ),
                ("by_name", models.CharField(blank=True, max_length=255)),
                ("assignee_name", models.CharField(blank=True, max_length=255)),
                ("reason", models.TextField(blank=True)),
                ("summary", models.TextField(blank=True)),
                ("call_id", models.UUIDField(null=True)),
                ("created_at", models.DateTimeField(default=timezone.now)),
            ],
            options={
                "ordering": ["desk_version"],
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Note",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("position", models.PositiveIntegerField()),
                ("text", models.TextField()),
                ("author_name", models.CharField(blank=True, max_length=255)),
                ("created_at", models.DateTimeField(default=timezone.now)),
            ],
            options={
                "ordering": ["position", "created_at"],
                "default_permissions": (),
            },
        ),
        migrations.AddField(
            model_name="conversation",
            name="assignee",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="conversation",
            name="desk_version",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="conversation",
            name="had_person",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="conversation",
            name="handoff_reason",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="conversation",
            name="handoff_summary",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="conversation",
            name="mail_due_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="conversation",
            name="needs_person_since",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="conversation",
            name="person_asked_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="conversation",
            name="person_replied_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="conversation",
            name="remind_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="conversation",
            name="reminded_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="conversation",
            name="resolved_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="conversation",
            name="unknown_since",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="conversation",
            name="unseen",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="conversation",
            name="waiting_since",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="inbox",
            name="email",
            field=models.EmailField(
                blank=True,
                help_text="Where a visitor's answer to one of the inbox's mails goes.",
                max_length=254,
                verbose_name="reply address",
            ),
        ),
        migrations.AddField(
            model_name="inbox",
            name="office_hours",
            field=models.TextField(
                blank=True,
                help_text="When staff answer, such as Mon-Fri 9-17. Empty promises visitors no time.",
            ),
        ),
        migrations.AddField(
            model_name="inbox",
            name="site_url",
            field=models.CharField(
                blank=True,
                help_text="For links in mail, such as https://shop.example. Empty means the address that staff use.",
                max_length=200,
                verbose_name="site address",
            ),
        ),
        migrations.AddField(
            model_name="inbox",
            name="time_zone",
            field=models.CharField(
                blank=True, help_text="Of the office hours. Empty means the site's.", max_length=64
            ),
        ),
        migrations.AddField(
            model_name="toolcall",
            name="checked_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="toolcall",
            name="checked_by_name",
            field=models.CharField(blank=True, max_length=255),
        ),
        migrations.AddIndex(
            model_name="conversation",
            index=models.Index(
                condition=models.Q(("needs_person_since__isnull", False)),
                fields=["needs_person_since"],
                name="masheev_needs_person",
            ),
        ),
        migrations.AddIndex(
            model_name="conversation",
            index=models.Index(
                condition=models.Q(("assignee__isnull", False)),
                fields=["assignee"],
                name="masheev_by_assignee",
            ),
        ),
        migrations.AddField(
            model_name="deskevent",
            name="by",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="deskevent",
            name="conversation",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="desk_events",
                to="masheev.conversation",
            ),
        ),
        migrations.AddField(
            model_name="note",
            name="author",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="note",
            name="conversation",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="notes", to="masheev.conversation"
            ),
        ),
        migrations.RunPython(fill_queue, migrations.RunPython.noop, hints={"model_name": "conversation"}),
    ]
