"""Takes files out of a request, and puts words in their place."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from ...providers import Entry, File


def files_in(history: Sequence[Entry]) -> list[File]:
    return [file for entry in history for file in entry.files]


def without_files(history: Sequence[Entry], is_left_out: Callable[[File], bool]) -> list[Entry]:
    def without(entry: Entry) -> Entry:
        if not (gone := list(filter(is_left_out, entry.files))):
            return entry
        notes = (file.stand_in or f"[A file that you cannot read: {file.name}]" for file in gone)
        kept = [file for file in entry.files if not is_left_out(file)]
        return replace(entry, text="\n".join(filter(None, (entry.text, *notes))), files=kept)

    return list(map(without, history))
