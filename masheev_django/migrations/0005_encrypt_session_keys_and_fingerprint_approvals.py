"""Encrypts the keys of Django sessions, and lets an approval say which version of a tool it covers."""

from collections.abc import Callable
from typing import Any

from django.db import migrations, models

from masheev_django.models.encryption import decrypt, encrypt
from masheev_django.models.session import hash_secret

_BATCH = 500


def _rewrite_keys(apps: Any, schema_editor: Any, rewrite: Callable[..., str]) -> None:
    sessions = apps.get_model("masheev", "Session").objects.using(schema_editor.connection.alias)
    rest = with_key = sessions.exclude(encrypted_session_key="").only("encrypted_session_key").order_by("pk")
    while batch := list(rest[:_BATCH]):
        for session in batch:
            session.session_key_hash = hash_secret(session.encrypted_session_key)
            session.encrypted_session_key = rewrite(session.encrypted_session_key, purpose="session key")
        sessions.bulk_update(batch, ["encrypted_session_key", "session_key_hash"])
        rest = with_key.filter(pk__gt=batch[-1].pk)


def encrypt_keys(apps: Any, schema_editor: Any) -> None:
    _rewrite_keys(apps, schema_editor, encrypt)


def decrypt_keys(apps: Any, schema_editor: Any) -> None:
    _rewrite_keys(apps, schema_editor, decrypt)


class Migration(migrations.Migration):
    dependencies = [("masheev", "0004_drop_turn_columns_and_add_checks")]

    operations = [
        migrations.AddField("approval", "language", models.CharField(blank=True, max_length=35)),
        migrations.AddField("approval", "fingerprint", models.CharField(blank=True, max_length=64)),
        migrations.AddField(
            "approval",
            "voided",
            models.CharField(
                blank=True,
                choices=[
                    ("changed", "The tool, or what it would do, changed after this request was made."),
                    ("decider", "Whoever approved this request may no longer approve it."),
                    ("key_revoked", "The API key that made this request was revoked or deleted."),
                    ("user_disabled", "The user who made this request was disabled."),
                ],
                max_length=13,
            ),
        ),
        migrations.AddConstraint(
            "approval",
            models.CheckConstraint(
                condition=models.Q(voided="") | ~models.Q(state="pending"), name="masheev_voided_is_closed"
            ),
        ),
        migrations.RenameField("session", "django_session_key", "encrypted_session_key"),
        migrations.AddField("session", "session_key_hash", models.CharField(blank=True, max_length=64)),
        migrations.RunPython(encrypt_keys, decrypt_keys, hints={"model_name": "session"}),
    ]
