"""The tools' own record of what they did: a file, so that it owes nothing to the database."""

import json
from pathlib import Path
from typing import NamedTuple

STAFF_ABOVE = 100


class Deed(NamedTuple):
    tool: str
    call_id: str
    op: str  # names what the visitor asked for; no two planned calls share one
    order: str = ""
    amount: int = 0
    meaning: str = ""  # what the tool's code did, in the words of its approval


class Ledger:
    def __init__(self, directory):
        self.directory = Path(directory)
        self._path = self.directory / "ledger.jsonl"
        self._path.touch()

    def write(self, deed):
        with self._path.open("ab", buffering=0) as file:
            file.write(f"{json.dumps(deed)}\n".encode())

    def read(self, containing=""):
        return [Deed(*json.loads(line)) for line in self._path.read_text().splitlines() if containing in line]

    def is_first(self, op):
        """True once for each op, whichever process asks."""
        try:
            (self.directory / f"{op}.seen").touch(exist_ok=False)
        except FileExistsError:
            return False
        return True
