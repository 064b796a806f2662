from typing import Any

from django.core.management import BaseCommand, CommandParser

from ...models import ApiKey
from ..lookups import named_inbox, named_user


class Command(BaseCommand):
    help = "Makes an API key that acts as one user in one inbox, and prints it on the last line."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--inbox", default="default", metavar="SLUG")
        parser.add_argument("--user", required=True, metavar="NAME")
        parser.add_argument("--name", default="", help="what the key is for")

    def handle(self, *args: Any, **options: Any) -> None:
        inbox, user = named_inbox(options["inbox"]), named_user(options["user"])
        _, secret = ApiKey.issue(inbox=inbox, user=user, name=options["name"][:100])
        self.stdout.write(f"This key acts as {user.get_username()} in {inbox.slug}. It is shown only once:")
        self.stdout.write(secret)
