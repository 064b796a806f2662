import json
from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser

from ... import engine
from ...models import Conversation
from ...tools import Tool, registry
from ...tools.json_values import json_text
from ..lookups import named_inbox, named_user


class Command(BaseCommand):
    help = "Prints the tools that a visitor is offered, as the model sees them, with their size in tokens."
    requires_system_checks = ()  # one faulty tool should not hide the others

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", nargs="?", metavar="NAME", help="print only this tool")
        parser.add_argument("--inbox", default="default", metavar="SLUG")
        parser.add_argument(
            "--user", metavar="NAME", help="this user's tools instead of an anonymous visitor's"
        )

    def handle(self, *args: Any, **options: Any) -> None:
        inbox, name = named_inbox(options["inbox"]), options["name"]
        user = named_user(options["user"]) if options["user"] else None
        session, _ = engine.open_session(inbox, engine.in_process_caller(user, None, None, ""))
        conversation = Conversation(inbox=inbox, visitor=session.visitor, user=user, context=session.context)
        offered = {spec.name: spec for spec in engine.offered_tools(session, conversation)}
        withheld = {tool.name: tool for tool in registry.all() if tool.name not in offered}
        if name and name not in offered:
            known = ", ".join([*offered, *withheld]) or "none"
            raise CommandError(
                _reason(withheld[name])
                if name in withheld
                else f"There is no tool {name!r}. There are: {known}."
            )

        total = 0
        for spec in [offered[name]] if name else offered.values():
            tokens = engine.estimate_tokens(json_text([spec.name, spec.description, spec.parameters]))
            total += tokens
            self.stdout.write(self.style.MIGRATE_HEADING(f"{spec.name} (about {tokens} tokens)"))
            self.stdout.write(
                f"{spec.description}\n{json.dumps(spec.parameters, ensure_ascii=False, indent=2)}\n\n"
            )
        if not name:
            for tool in withheld.values():
                self.stdout.write(_reason(tool))
            self.stdout.write(f"Offered: {len(offered)}, in about {total} tokens.")


def _reason(tool: Tool) -> str:
    return " ".join(tool.problems()) or (
        f"{tool.name} is not offered: it is off in this inbox, or not for this visitor ({tool.audience})."
    )
