from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("masheev", "0006_add_cookie_jars"),
    ]

    operations = [
        migrations.AddField(
            model_name="toolcall",
            name="held_until",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="toolcall",
            name="read_only",
            field=models.BooleanField(default=False),
        ),
    ]
