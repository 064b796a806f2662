import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("masheev", "0007_order_calls"),
    ]

    operations = [
        migrations.AddField(
            model_name="dailyusage",
            name="refusals",
            field=models.PositiveBigIntegerField(default=0),
        ),
        migrations.AlterField(
            model_name="dailyusage",
            name="inbox",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="usage",
                to="masheev.inbox",
            ),
        ),
        migrations.CreateModel(
            name="Reservation",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("conversation_id", models.UUIDField()),
                ("fence", models.PositiveBigIntegerField()),
                ("tokens", models.PositiveBigIntegerField()),
                ("presumed_tokens", models.PositiveBigIntegerField()),
                ("inbox_key", models.CharField(max_length=255)),
                ("visitor_key", models.CharField(blank=True, max_length=255)),
                ("address_key", models.CharField(blank=True, max_length=255)),
                ("network_key", models.CharField(blank=True, max_length=255)),
                ("guests_key", models.CharField(blank=True, max_length=255)),
            ],
            options={
                "default_permissions": (),
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(("presumed_tokens__lte", models.F("tokens"))),
                        name="masheev_presumed_within_reserved",
                    )
                ],
            },
        ),
    ]
