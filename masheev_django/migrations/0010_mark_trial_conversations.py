from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("masheev", "0009_add_knowledge"),
    ]

    operations = [
        migrations.AddField(
            model_name="conversation",
            name="is_trial",
            field=models.BooleanField(default=False),
        ),
    ]
