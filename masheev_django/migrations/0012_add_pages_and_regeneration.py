from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("masheev", "0011_note_where_passages_end"),
    ]

    operations = [
        # Off for the inboxes that exist, whose operators have not chosen to send addresses to a model.
        migrations.AddField(
            model_name="inbox", name="page_context", field=models.BooleanField(default=False)
        ),
        migrations.AlterField(
            model_name="inbox",
            name="page_context",
            field=models.BooleanField(
                default=True,
                help_text="The page's address, its title and any context that it gives are stored with each message.",
                verbose_name="tell the assistant which page the visitor is on",
            ),
        ),
        migrations.AddField(
            model_name="message",
            name="replaced",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="toolcall",
            name="must_ask",
            field=models.BooleanField(default=False),
        ),
    ]
