import uuid

import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Counter",
            fields=[
                ("key", models.CharField(max_length=255, primary_key=True, serialize=False)),
                ("value", models.BigIntegerField()),
                ("expires", models.BigIntegerField(db_index=True)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Inbox",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "slug",
                    models.SlugField(help_text="Pages and programs name the inbox by this.", unique=True),
                ),
                ("name", models.CharField(blank=True, max_length=100)),
                ("enabled", models.BooleanField(default=True, verbose_name="on")),
                (
                    "instructions",
                    models.TextField(
                        blank=True, help_text="What the assistant is for, and how it should act."
                    ),
                ),
                ("model", models.CharField(default="default", max_length=100)),
                ("agent_name", models.CharField(blank=True, max_length=60)),
                ("greeting", models.TextField(blank=True)),
                ("placeholder", models.CharField(blank=True, max_length=120)),
                ("questions", models.JSONField(blank=True, default=list, verbose_name="suggested questions")),
                (
                    "position",
                    models.CharField(
                        choices=[("right", "Right"), ("left", "Left")], default="right", max_length=5
                    ),
                ),
                (
                    "color_scheme",
                    models.CharField(
                        choices=[("auto", "Automatic"), ("light", "Light"), ("dark", "Dark")],
                        default="auto",
                        max_length=5,
                        verbose_name="colour scheme",
                    ),
                ),
                (
                    "accent_color",
                    models.CharField(
                        blank=True,
                        max_length=7,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^#[0-9a-fA-F]{6}\\Z", "Write a colour as #rrggbb."
                            )
                        ],
                        verbose_name="accent colour",
                    ),
                ),
                ("hide_header", models.BooleanField(default=False)),
                ("privacy_url", models.CharField(blank=True, max_length=500, verbose_name="privacy link")),
                ("require_consent", models.BooleanField(default=False, verbose_name="ask for consent first")),
                (
                    "image_hosts",
                    models.JSONField(
                        blank=True, default=list, help_text="Hosts whose images answers may show."
                    ),
                ),
                (
                    "allowed_origins",
                    models.JSONField(
                        blank=True,
                        default=list,
                        help_text="Other sites that may embed it, such as https://shop.example.",
                    ),
                ),
                ("sign_in_required", models.BooleanField(default=False, verbose_name="sign-in required")),
                (
                    "client_tools",
                    models.CharField(
                        choices=[
                            ("any", "Any that are not switched off"),
                            ("listed", "Only those switched on"),
                            ("none", "None"),
                        ],
                        default="any",
                        max_length=6,
                    ),
                ),
                (
                    "tokens_per_day",
                    models.PositiveBigIntegerField(
                        blank=True, help_text="The daily budget. Empty means the site's default.", null=True
                    ),
                ),
                (
                    "tool_calls_per_turn",
                    models.PositiveSmallIntegerField(
                        blank=True, help_text="Empty means the site's default.", null=True
                    ),
                ),
                (
                    "retention_days",
                    models.PositiveSmallIntegerField(
                        blank=True,
                        help_text="Delete conversations that have been idle this long. Empty keeps them.",
                        null=True,
                        validators=[django.core.validators.MinValueValidator(1)],
                    ),
                ),
                (
                    "handoff_allowed",
                    models.BooleanField(default=False, verbose_name="visitors may ask for a person"),
                ),
                (
                    "notify_emails",
                    models.JSONField(
                        blank=True,
                        default=list,
                        help_text="Mailed when a request or a handoff waits.",
                        verbose_name="addresses to notify",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "inboxes",
                "ordering": ["slug"],
            },
        ),
        migrations.CreateModel(
            name="Conversation",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("visitor", models.CharField(max_length=255)),
                ("context", models.JSONField(default=dict)),
                ("context_key", models.CharField(blank=True, max_length=64)),
                ("client_key", models.CharField(max_length=64, null=True, unique=True)),
                ("title", models.CharField(blank=True, max_length=100)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("updated_at", models.DateTimeField(default=django.utils.timezone.now)),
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
                        default="done",
                        max_length=20,
                    ),
                ),
                ("turn_id", models.UUIDField(null=True)),
                ("session_id", models.UUIDField(null=True)),
                ("turn_options", models.JSONField(default=dict)),
                ("turn_calls", models.PositiveIntegerField(default=0)),
                ("turn_setbacks", models.PositiveIntegerField(default=0)),
                ("superseded", models.BooleanField(default=False)),
                ("reply_id", models.UUIDField(null=True)),
                ("draft_id", models.UUIDField(null=True)),
                ("draft", models.TextField(blank=True)),
                ("version", models.PositiveBigIntegerField(default=0)),
                ("seq", models.PositiveBigIntegerField(default=0)),
                ("length", models.PositiveIntegerField(default=0)),
                ("window_start", models.PositiveIntegerField(default=0)),
                ("queued_messages", models.PositiveIntegerField(default=0)),
                ("open_calls", models.PositiveIntegerField(default=0)),
                ("lease_owner", models.UUIDField(null=True)),
                ("lease_until", models.DateTimeField(null=True)),
                ("fence", models.PositiveBigIntegerField(default=0)),
                ("due_at", models.DateTimeField(null=True)),
                (
                    "handoff",
                    models.CharField(
                        choices=[
                            ("none", "With the assistant"),
                            ("requested", "Waiting for a person"),
                            ("active", "With a person"),
                        ],
                        default="none",
                        max_length=9,
                    ),
                ),
                ("has_failure", models.BooleanField(default=False)),
                ("has_unknown", models.BooleanField(default=False)),
                ("has_thumbs_down", models.BooleanField(default=False)),
                (
                    "user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "inbox",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="conversations",
                        to="masheev.inbox",
                    ),
                ),
            ],
            options={
                "permissions": [
                    ("reply_conversation", "Can take over and reply to conversations"),
                    ("export_conversation", "Can export a visitor's data"),
                ],
                "default_permissions": ("view", "delete"),
            },
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "conversation", "seq", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("seq", models.PositiveBigIntegerField()),
                ("frame", models.JSONField()),
                ("session_id", models.UUIDField(null=True)),
                ("ends_turn", models.UUIDField(null=True)),
                (
                    "conversation",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="events",
                        to="masheev.conversation",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="ApiKey",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(blank=True, max_length=100)),
                ("key_hash", models.CharField(editable=False, max_length=64, unique=True)),
                ("hint", models.CharField(editable=False, max_length=12, verbose_name="starts with")),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("last_used_at", models.DateTimeField(editable=False, null=True)),
                ("revoked_at", models.DateTimeField(editable=False, null=True)),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "inbox",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="api_keys",
                        to="masheev.inbox",
                    ),
                ),
            ],
            options={
                "verbose_name": "API key",
            },
        ),
        migrations.CreateModel(
            name="InboxTool",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=64)),
                ("enabled", models.BooleanField(blank=True, null=True)),
                (
                    "approval",
                    models.CharField(
                        blank=True,
                        choices=[("visitor", "Visitor"), ("staff", "Staff")],
                        max_length=7,
                        verbose_name="added approval",
                    ),
                ),
                ("description", models.TextField(blank=True)),
                (
                    "timeout",
                    models.FloatField(
                        blank=True, null=True, validators=[django.core.validators.MinValueValidator(0.1)]
                    ),
                ),
                ("offered", models.JSONField(blank=True, editable=False, null=True)),
                ("listed", models.BooleanField(default=False, editable=False)),
                (
                    "inbox",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tools",
                        to="masheev.inbox",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Message",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("position", models.PositiveIntegerField(null=True)),
                ("turn_id", models.UUIDField(null=True)),
                (
                    "role",
                    models.CharField(
                        choices=[
                            ("user", "Visitor"),
                            ("assistant", "Assistant"),
                            ("staff", "Staff"),
                            ("notice", "Notice"),
                        ],
                        max_length=9,
                    ),
                ),
                ("content", models.TextField(blank=True)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("complete", "Complete"),
                            ("stopped", "Stopped"),
                            ("incomplete", "Incomplete"),
                        ],
                        default="complete",
                        max_length=10,
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("client_id", models.CharField(max_length=100, null=True)),
                ("session_id", models.UUIDField(null=True)),
                ("turn_options", models.JSONField(null=True)),
                ("model", models.CharField(blank=True, max_length=100)),
                ("provider_data", models.JSONField(null=True)),
                ("input_tokens", models.PositiveIntegerField(default=0)),
                ("output_tokens", models.PositiveIntegerField(default=0)),
                ("duration_ms", models.PositiveIntegerField(null=True)),
                (
                    "rating",
                    models.CharField(
                        blank=True, choices=[("up", "Thumbs up"), ("down", "Thumbs down")], max_length=4
                    ),
                ),
                (
                    "author",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "conversation",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="messages",
                        to="masheev.conversation",
                    ),
                ),
            ],
            options={
                "ordering": [models.OrderBy(models.F("position"), nulls_last=True), "created_at"],
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Session",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("token_hash", models.CharField(max_length=64, unique=True)),
                ("visitor", models.CharField(db_index=True, max_length=255)),
                ("standing", models.BooleanField(default=False)),
                ("password_stamp", models.CharField(blank=True, max_length=128)),
                ("django_session_key", models.TextField(blank=True)),
                ("ends_with_login", models.BooleanField(default=False)),
                ("visit", models.JSONField(default=dict)),
                ("context", models.JSONField(default=dict)),
                ("context_key", models.CharField(blank=True, max_length=64)),
                ("tools", models.JSONField(default=list)),
                ("page_instructions", models.TextField(blank=True)),
                ("signed_instructions", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("expires_at", models.DateTimeField(db_index=True)),
                ("ended", models.BooleanField(default=False)),
                (
                    "api_key",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="sessions",
                        to="masheev.apikey",
                    ),
                ),
                (
                    "inbox",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="masheev.inbox"
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="ToolCall",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("position", models.PositiveIntegerField()),
                ("index", models.PositiveIntegerField()),
                ("turn_id", models.UUIDField()),
                ("name", models.CharField(max_length=64)),
                (
                    "kind",
                    models.CharField(
                        choices=[("server", "Server"), ("background", "Background"), ("client", "Client")],
                        default="server",
                        max_length=10,
                    ),
                ),
                ("arguments", models.JSONField(default=dict)),
                ("provider_data", models.JSONField(null=True)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("ready", "Ready"),
                            ("awaiting_approval", "Awaiting Approval"),
                            ("offered", "Waiting to be picked up"),
                            ("running", "Running"),
                            ("succeeded", "Succeeded"),
                            ("failed", "Failed"),
                            ("declined", "Declined"),
                            ("expired", "Expired"),
                            ("cancelled", "Cancelled"),
                            ("unknown", "Outcome unknown"),
                        ],
                        default="ready",
                        max_length=17,
                    ),
                ),
                ("session_id", models.UUIDField(null=True)),
                ("open_to_all", models.BooleanField(default=False)),
                ("asked", models.CharField(blank=True, max_length=7)),
                ("detached", models.BooleanField(default=False)),
                ("idempotent", models.BooleanField(default=False)),
                ("round", models.PositiveIntegerField(default=0)),
                ("attempts", models.PositiveIntegerField(default=0)),
                ("timeout", models.FloatField(null=True)),
                ("deadline", models.DateTimeField(null=True)),
                ("result", models.JSONField(null=True)),
                ("late_result", models.JSONField(null=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("started_at", models.DateTimeField(null=True)),
                ("finished_at", models.DateTimeField(null=True)),
                (
                    "conversation",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="calls",
                        to="masheev.conversation",
                    ),
                ),
                (
                    "inbox",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="masheev.inbox",
                    ),
                ),
                (
                    "message",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="calls",
                        to="masheev.message",
                    ),
                ),
            ],
            options={
                "ordering": ["position", "index"],
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Approval",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("visitor", models.CharField(db_index=True, max_length=255)),
                ("tool_name", models.CharField(max_length=64)),
                ("arguments", models.JSONField(default=dict)),
                ("sentence", models.TextField(blank=True)),
                (
                    "approver",
                    models.CharField(choices=[("visitor", "Visitor"), ("staff", "Staff")], max_length=7),
                ),
                ("permission", models.CharField(blank=True, max_length=255)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("expires_at", models.DateTimeField(null=True)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("approved", "Approved"),
                            ("declined", "Declined"),
                            ("expired", "Expired"),
                            ("cancelled", "Cancelled"),
                        ],
                        default="pending",
                        max_length=9,
                    ),
                ),
                ("decided_by_name", models.CharField(blank=True, max_length=255)),
                ("decided_at", models.DateTimeField(null=True)),
                ("reason", models.TextField(blank=True)),
                ("outcome", models.CharField(blank=True, max_length=17)),
                (
                    "decided_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "conversation",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="approvals",
                        to="masheev.conversation",
                    ),
                ),
                (
                    "inbox",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="approvals",
                        to="masheev.inbox",
                    ),
                ),
                (
                    "call",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="approvals",
                        to="masheev.toolcall",
                    ),
                ),
            ],
            options={
                "permissions": [("decide_approval", "Can approve or decline requests")],
                "default_permissions": ("view",),
            },
        ),
        migrations.AddIndex(
            model_name="conversation",
            index=models.Index(fields=["visitor", "-created_at"], name="masheev_by_visitor"),
        ),
        migrations.AddIndex(
            model_name="conversation",
            index=models.Index(fields=["inbox", "-created_at"], name="masheev_by_inbox"),
        ),
        migrations.AddIndex(
            model_name="conversation",
            index=models.Index(fields=["-updated_at"], name="masheev_by_activity"),
        ),
        migrations.AddIndex(
            model_name="conversation",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)), fields=["due_at"], name="masheev_due"
            ),
        ),
        migrations.AddIndex(
            model_name="conversation",
            index=models.Index(
                condition=models.Q(("handoff", "none"), _negated=True),
                fields=["handoff"],
                name="masheev_handed_off",
            ),
        ),
        migrations.AddIndex(
            model_name="conversation",
            index=models.Index(
                condition=models.Q(("has_failure", True)), fields=["-updated_at"], name="masheev_has_failure"
            ),
        ),
        migrations.AddIndex(
            model_name="conversation",
            index=models.Index(
                condition=models.Q(("has_unknown", True)), fields=["-updated_at"], name="masheev_has_unknown"
            ),
        ),
        migrations.AddIndex(
            model_name="conversation",
            index=models.Index(
                condition=models.Q(("has_thumbs_down", True)),
                fields=["-updated_at"],
                name="masheev_has_thumbs_down",
            ),
        ),
        migrations.AddConstraint(
            model_name="inboxtool",
            constraint=models.UniqueConstraint(fields=("inbox", "name"), name="masheev_one_override"),
        ),
        migrations.AddIndex(
            model_name="message",
            index=models.Index(
                condition=models.Q(("author__isnull", False)), fields=["author"], name="masheev_by_author"
            ),
        ),
        migrations.AddConstraint(
            model_name="message",
            constraint=models.UniqueConstraint(
                fields=("conversation", "position"), name="masheev_one_per_position"
            ),
        ),
        migrations.AddConstraint(
            model_name="message",
            constraint=models.UniqueConstraint(
                fields=("conversation", "client_id"), name="masheev_sent_once"
            ),
        ),
        migrations.AddIndex(
            model_name="toolcall",
            index=models.Index(fields=["inbox", "-created_at"], name="masheev_recent_calls"),
        ),
        migrations.AddIndex(
            model_name="toolcall",
            index=models.Index(
                condition=models.Q(("finished_at", None)), fields=["conversation"], name="masheev_open_calls"
            ),
        ),
        migrations.AddConstraint(
            model_name="toolcall",
            constraint=models.UniqueConstraint(
                fields=("conversation", "position", "index"), name="masheev_call_order"
            ),
        ),
        migrations.AddIndex(
            model_name="approval",
            index=models.Index(fields=["state", "approver", "created_at"], name="masheev_approvals_by_state"),
        ),
        migrations.AddIndex(
            model_name="approval",
            index=models.Index(fields=["-created_at"], name="masheev_approvals_by_age"),
        ),
        migrations.AddConstraint(
            model_name="approval",
            constraint=models.UniqueConstraint(fields=("call", "approver"), name="masheev_asked_once"),
        ),
    ]
