import uuid

import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("masheev", "0013_add_the_desk"),
    ]

    operations = [
        migrations.AddField(
            model_name="inbox",
            name="attachments_allowed",
            field=models.BooleanField(
                default=False,
                help_text="Images, PDF and text. They are stored with the conversation, and sent to the model.",
                verbose_name="visitors may attach files",
            ),
        ),
        migrations.CreateModel(
            name="Attachment",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("visitor", models.CharField(db_index=True, max_length=255)),
                ("context_key", models.CharField(blank=True, max_length=64)),
                ("address_hash", models.CharField(blank=True, max_length=16)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("name", models.CharField(max_length=120)),
                ("media_type", models.CharField(max_length=20)),
                ("size", models.PositiveBigIntegerField()),
                ("width", models.PositiveIntegerField(null=True)),
                ("height", models.PositiveIntegerField(null=True)),
                ("pages", models.PositiveIntegerField(null=True)),
                ("refused_by", models.CharField(blank=True, max_length=100)),
                ("text", models.TextField(blank=True)),
                ("text_is_partial", models.BooleanField(default=False)),
                (
                    "conversation",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="attachments",
                        to="masheev.conversation",
                    ),
                ),
                (
                    "inbox",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="masheev.inbox",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="AttachmentChunk",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "attachment", "index", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("index", models.PositiveIntegerField()),
                ("data", models.BinaryField()),
                (
                    "attachment",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="masheev.attachment",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.AddIndex(
            model_name="attachment",
            index=models.Index(
                fields=["inbox", "visitor", "address_hash", "size"], name="masheev_storage_used"
            ),
        ),
        migrations.AddIndex(
            model_name="attachment",
            index=models.Index(
                condition=models.Q(("conversation", None)), fields=["created_at"], name="masheev_unsent"
            ),
        ),
        migrations.AddConstraint(
            model_name="attachment",
            constraint=models.UniqueConstraint(fields=("conversation", "name"), name="masheev_one_per_name"),
        ),
    ]
