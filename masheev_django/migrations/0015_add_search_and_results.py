import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("masheev", "0014_add_attachments"),
    ]

    operations = [
        migrations.CreateModel(
            name="DayTotal",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("start", models.DateTimeField()),
                ("end", models.DateTimeField()),
                ("counts", models.JSONField(default=dict)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Outcome",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("conversation_id", models.UUIDField(db_index=True, null=True)),
                ("started_at", models.DateTimeField()),
                ("version", models.BigIntegerField()),
                ("changed_at", models.DateTimeField(db_index=True, null=True)),
                ("is_final", models.BooleanField(default=False)),
                ("feedback", models.PositiveSmallIntegerField(default=0)),
                ("counts", models.JSONField(default=dict)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.AddField(
            model_name="message",
            name="cache_write_tokens",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="message",
            name="cached_tokens",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="message",
            name="rating_comment",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="message",
            name="words",
            field=models.TextField(blank=True, editable=False),
        ),
        migrations.AddIndex(
            model_name="toolcall",
            index=models.Index(fields=["name"], name="masheev_calls_by_tool"),
        ),
        migrations.AddField(
            model_name="daytotal",
            name="inbox",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="masheev.inbox",
            ),
        ),
        migrations.AddField(
            model_name="outcome",
            name="inbox",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="masheev.inbox",
            ),
        ),
        migrations.AddConstraint(
            model_name="daytotal",
            constraint=models.UniqueConstraint(fields=("inbox", "start", "end"), name="masheev_one_total"),
        ),
        migrations.AddIndex(
            model_name="outcome",
            index=models.Index(fields=["inbox", "started_at"], name="masheev_outcomes"),
        ),
        migrations.AddIndex(
            model_name="outcome",
            index=models.Index(
                condition=models.Q(("feedback__gt", 0)), fields=["inbox", "started_at"], name="masheev_rated"
            ),
        ),
        migrations.AddIndex(
            model_name="outcome",
            index=models.Index(
                condition=models.Q(("is_final", True)), fields=["id"], name="masheev_final_outcomes"
            ),
        ),
    ]
