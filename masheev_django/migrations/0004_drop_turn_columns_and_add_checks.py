from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("masheev", "0003_fill_turns_and_usage")]

    operations = [
        migrations.RemoveField(
            model_name="conversation",
            name="reply_id",
        ),
        migrations.RemoveField(
            model_name="conversation",
            name="session_id",
        ),
        migrations.RemoveField(
            model_name="conversation",
            name="superseded",
        ),
        migrations.RemoveField(
            model_name="conversation",
            name="turn_calls",
        ),
        migrations.RemoveField(
            model_name="conversation",
            name="turn_options",
        ),
        migrations.RemoveField(
            model_name="conversation",
            name="turn_setbacks",
        ),
        migrations.AddConstraint(
            model_name="approval",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("decided_at__isnull", True), ("state", "pending")),
                    models.Q(models.Q(("state", "pending"), _negated=True), ("decided_at__isnull", False)),
                    _connector="OR",
                ),
                name="masheev_decided_with_time",
            ),
        ),
        migrations.AddConstraint(
            model_name="conversation",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("status__in", ("done", "stopped", "error")),
                    models.Q(
                        ("status__in", ("running", "client_tool_call", "approval_required")),
                        ("turn_id__isnull", False),
                    ),
                    _connector="OR",
                ),
                name="masheev_status_is_a_turns",
            ),
        ),
        migrations.AddConstraint(
            model_name="conversation",
            constraint=models.CheckConstraint(
                condition=models.Q(("draft_id__isnull", True), ("status", "running"), _connector="OR"),
                name="masheev_draft_only_if_running",
            ),
        ),
        migrations.AddConstraint(
            model_name="conversation",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("lease_owner__isnull", True), ("lease_until__isnull", True)),
                    models.Q(("lease_owner__isnull", False), ("lease_until__isnull", False)),
                    _connector="OR",
                ),
                name="masheev_lease_has_an_end",
            ),
        ),
        migrations.AddConstraint(
            model_name="toolcall",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(
                        ("finished_at__isnull", True),
                        ("result__isnull", True),
                        ("state__in", ("ready", "awaiting_approval", "offered", "running")),
                    ),
                    models.Q(
                        ("finished_at__isnull", False),
                        ("result__isnull", False),
                        ("state__in", ("succeeded", "failed", "declined", "expired", "cancelled", "unknown")),
                    ),
                    _connector="OR",
                ),
                name="masheev_call_ends_with_result",
            ),
        ),
        migrations.AddConstraint(
            model_name="toolcall",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("state__in", ("running", "unknown")), _negated=True),
                    ("attempts__gt", 0),
                    _connector="OR",
                ),
                name="masheev_call_runs_claimed",
            ),
        ),
        migrations.AddConstraint(
            model_name="toolcall",
            constraint=models.CheckConstraint(
                condition=models.Q(("late_result__isnull", True), ("state", "unknown"), _connector="OR"),
                name="masheev_late_only_if_unknown",
            ),
        ),
    ]
