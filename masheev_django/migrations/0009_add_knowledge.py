import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

import masheev_django.models.knowledge_index

# A passage's words never change, so SQLite needs no trigger for updates. A later migration that makes
# SQLite rebuild masheev_passage must make the triggers again.
WORD_INDEX = {
    "sqlite": [
        "CREATE VIRTUAL TABLE masheev_passage_words USING fts5"
        "(words, content='masheev_passage', content_rowid='id', tokenize='ascii')",
        "CREATE TRIGGER masheev_passage_added AFTER INSERT ON masheev_passage BEGIN "
        "INSERT INTO masheev_passage_words (rowid, words) VALUES (new.id, new.words); END",
        "CREATE TRIGGER masheev_passage_deleted AFTER DELETE ON masheev_passage BEGIN "
        "INSERT INTO masheev_passage_words (masheev_passage_words, rowid, words) "
        "VALUES ('delete', old.id, old.words); END",
    ],
    "postgresql": [
        "ALTER TABLE masheev_passage "
        "ADD COLUMN search tsvector GENERATED ALWAYS AS (to_tsvector('simple', words)) STORED",
        # Every search reads the list of recent additions whole, so it is kept short.
        "CREATE INDEX masheev_passage_words ON masheev_passage USING gin (search) "
        "WITH (gin_pending_list_limit = 256)",
    ],
}


def add_word_index(apps: object, schema_editor: BaseDatabaseSchemaEditor) -> None:
    for statement in WORD_INDEX.get(schema_editor.connection.vendor, ()):
        schema_editor.execute(statement)


def drop_word_index(apps: object, schema_editor: BaseDatabaseSchemaEditor) -> None:
    if schema_editor.connection.vendor == "sqlite":
        schema_editor.execute("DROP TRIGGER masheev_passage_added")
        schema_editor.execute("DROP TRIGGER masheev_passage_deleted")
        schema_editor.execute("DROP TABLE masheev_passage_words")
    else:
        schema_editor.execute("ALTER TABLE masheev_passage DROP COLUMN search")


class Migration(migrations.Migration):
    dependencies = [
        ("masheev", "0008_add_reservations_and_refusals"),
    ]

    operations = [
        migrations.CreateModel(
            name="IndexedSource",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(max_length=120, unique=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("due_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("read_at", models.DateTimeField(null=True)),
                ("read_seconds", models.FloatField(null=True)),
                ("progress", models.PositiveIntegerField(null=True)),
                ("error", models.TextField(blank=True)),
                ("skipped", models.JSONField(default=list)),
                ("embedding_error", models.TextField(blank=True)),
                ("id_model", models.CharField(blank=True, max_length=200)),
                ("document_count", models.IntegerField(default=0)),
                ("passage_count", models.IntegerField(default=0)),
                ("word_count", models.BigIntegerField(default=0)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.AddField(
            model_name="inbox",
            name="has_operator_sources",
            field=models.BooleanField(default=False, editable=False),
        ),
        migrations.AddField(
            model_name="turn",
            name="found",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="turn",
            name="reviewed",
            field=models.BooleanField(default=False),
        ),
        migrations.CreateModel(
            name="Article",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "readers",
                    models.CharField(
                        choices=[("anyone", "Anyone"), ("signed_in", "Signed-in visitors")],
                        max_length=9,
                        verbose_name="who may read it",
                    ),
                ),
                ("all_tenants", models.BooleanField(default=False, verbose_name="shared by all tenants")),
                ("tenant", models.JSONField(blank=True, default=dict)),
                ("title", models.CharField(max_length=300)),
                ("text", models.TextField(help_text="Markdown. Headings help the search.")),
                (
                    "url",
                    models.CharField(
                        blank=True, help_text="Where a citation leads.", max_length=2000, verbose_name="link"
                    ),
                ),
                ("published", models.BooleanField(default=True)),
                ("updated_at", models.DateTimeField(auto_now=True)),
                (
                    "inbox",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="masheev.inbox"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="IndexedDocument",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(max_length=500)),
                ("key_is_number", models.BooleanField(default=False)),
                ("title", models.CharField(max_length=300)),
                ("url", models.CharField(max_length=2000)),
                ("digest", models.CharField(max_length=32)),
                ("checked_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "source",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="documents",
                        to="masheev.indexedsource",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="PageSource",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "readers",
                    models.CharField(
                        choices=[("anyone", "Anyone"), ("signed_in", "Signed-in visitors")],
                        max_length=9,
                        verbose_name="who may read it",
                    ),
                ),
                ("all_tenants", models.BooleanField(default=False, verbose_name="shared by all tenants")),
                ("tenant", models.JSONField(blank=True, default=dict)),
                ("origin", models.CharField(max_length=300)),
                ("path", models.CharField(max_length=500)),
                ("is_sitemap", models.BooleanField(default=False)),
                (
                    "inbox",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="masheev.inbox"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Passage",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("position", models.PositiveIntegerField()),
                ("heading", models.TextField()),
                ("text", models.TextField()),
                ("words", models.TextField()),
                ("embedder", models.CharField(default="", max_length=16)),
                ("vector", models.BinaryField(null=True)),
                (
                    "document",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="passages",
                        to="masheev.indexeddocument",
                    ),
                ),
                (
                    "source",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="masheev.indexedsource",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="ShortVector",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("embedder", models.CharField(max_length=16)),
                ("bits", masheev_django.models.knowledge_index.BitsField()),
                (
                    "passage",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="masheev.passage"
                    ),
                ),
                (
                    "source",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="masheev.indexedsource",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="SourceChange",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("source_key", models.CharField(max_length=120)),
                ("model", models.CharField(max_length=200)),
                ("object_id", models.CharField(max_length=500)),
            ],
            options={
                "default_permissions": (),
                "indexes": [models.Index(fields=["source_key", "object_id"], name="masheev_changes")],
            },
        ),
        migrations.CreateModel(
            name="WordCount",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("word", models.CharField(max_length=40)),
                ("passages", models.IntegerField()),
                (
                    "source",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="masheev.indexedsource",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.AddConstraint(
            model_name="indexeddocument",
            constraint=models.UniqueConstraint(fields=("source", "key"), name="masheev_one_document"),
        ),
        migrations.AddIndex(
            model_name="passage",
            index=models.Index(fields=["source", "embedder"], name="masheev_to_embed"),
        ),
        migrations.AddIndex(
            model_name="shortvector",
            index=models.Index(fields=["source", "id"], name="masheev_new_vectors"),
        ),
        migrations.AddConstraint(
            model_name="wordcount",
            constraint=models.UniqueConstraint(fields=("source", "word"), name="masheev_one_count"),
        ),
        migrations.RunPython(add_word_index, drop_word_index, hints={"model_name": "passage"}),
    ]
