import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("masheev", "0001_initial")]

    operations = [
        migrations.RenameField("conversation", "open_calls", "open_call_count"),
        migrations.RenameField("conversation", "queued_messages", "queued_message_count"),
        migrations.RenameField("inboxtool", "offered", "seen_definition"),
        migrations.RenameField("session", "standing", "shared_by_key"),
        migrations.CreateModel(
            name="DailyUsage",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "inbox", "day", "model", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("day", models.DateField()),
                ("model", models.CharField(blank=True, max_length=100)),
                ("conversations", models.PositiveBigIntegerField(default=0)),
                ("input_tokens", models.PositiveBigIntegerField(default=0)),
                ("cached_tokens", models.PositiveBigIntegerField(default=0)),
                ("cache_write_tokens", models.PositiveBigIntegerField(default=0)),
                ("output_tokens", models.PositiveBigIntegerField(default=0)),
                (
                    "inbox",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="usage",
                        to="masheev.inbox",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Turn",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("position", models.PositiveIntegerField()),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("running", "Running"),
                            ("client_tool_call", "Waiting for the page"),
                            ("approval_required", "Waiting for approval"),
                            ("done", "Done"),
                            ("stopped", "Stopped"),
                            ("error", "Failed"),
                        ],
                        max_length=20,
                    ),
                ),
                ("session_id", models.UUIDField(null=True)),
                ("options", models.JSONField(default=dict)),
                ("call_count", models.PositiveIntegerField(default=0)),
                ("crash_count", models.PositiveIntegerField(default=0)),
                ("correction_count", models.PositiveIntegerField(default=0)),
                ("superseded", models.BooleanField(default=False)),
                ("reply_id", models.UUIDField(null=True)),
                ("output", models.JSONField(null=True)),
                ("error", models.JSONField(null=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("finished_at", models.DateTimeField(null=True)),
                (
                    "conversation",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="turns",
                        to="masheev.conversation",
                    ),
                ),
            ],
            options={
                "ordering": ["position"],
                "default_permissions": (),
            },
        ),
        migrations.AddField(
            model_name="conversation",
            name="reasoning_start",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="conversation",
            name="withheld_before",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="conversation",
            name="withheld_notes",
            field=models.CharField(blank=True, max_length=64),
        ),
        migrations.AddField(
            model_name="message",
            name="extra_parts",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="message",
            name="withheld",
            field=models.BooleanField(default=False),
        ),
        migrations.AddConstraint(
            model_name="turn",
            constraint=models.UniqueConstraint(
                fields=("conversation", "position"), name="masheev_turn_order"
            ),
        ),
        migrations.AddConstraint(
            model_name="turn",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(
                        ("finished_at__isnull", True),
                        ("status__in", ("running", "client_tool_call", "approval_required")),
                    ),
                    models.Q(("finished_at__isnull", False), ("status__in", ("done", "stopped", "error"))),
                    _connector="OR",
                ),
                name="masheev_turn_ends_with_time",
            ),
        ),
        migrations.AddConstraint(
            model_name="turn",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("error__isnull", False), ("status", "error")),
                    models.Q(models.Q(("status", "error"), _negated=True), ("error__isnull", True)),
                    _connector="OR",
                ),
                name="masheev_turn_fails_with_error",
            ),
        ),
    ]
