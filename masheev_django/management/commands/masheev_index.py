from typing import Any

from django.core.management import BaseCommand, CommandError

from ... import engine
from ..terminal import printable


class Command(BaseCommand):
    help = "Reads every knowledge source, and brings the search index up to date."

    def handle(self, *args: Any, verbosity: int, **options: Any) -> None:
        def say(*parts: str) -> None:
            if verbosity:
                self.stdout.write(printable(": ".join(parts)))

        states = engine.states_of(engine.index_everything(say))
        if not states:
            say("There are no knowledge sources. Declare one in code, or add articles or pages in the admin.")
        for state in states:
            embedded = "" if state.embedded is None else f", embedded: {state.embedded:,}"
            say(state.name, f"documents: {state.documents:,}, passages: {state.passages:,}{embedded}")
            for skipped in state.skipped:
                say(f"  Left out {skipped['id']}", skipped["problem"])
        problems = [
            f"{each.name} {'keeps its old index' if each.documents else 'has no documents'}. {each.error}"
            for each in states
            if each.error
        ]
        problems += {f"Embedding failed: {each.embedding_error}" for each in states if each.embedding_error}
        if problems:
            raise CommandError(printable("\n".join(problems)))
