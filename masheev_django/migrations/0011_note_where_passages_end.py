from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("masheev", "0010_mark_trial_conversations"),
    ]

    operations = [
        migrations.AddField(
            model_name="conversation",
            name="passages_end",
            field=models.PositiveIntegerField(null=True),
        ),
    ]
