"""Decides which of the index's documents one visitor may be shown now."""

import logging
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from ...documents.preparing import key_of
from ...documents.sources import Source
from ...documents.watching import DOCUMENT
from ...models import IndexedSource, SourceChange
from ...tools import ToolContext
from .catching_up import current_states
from .sources import sources_of

logger = logging.getLogger("masheev.knowledge")

_WITHHELD = (
    "The knowledge source %r is left out until it has been read again, because a change may affect any of "
    "its documents. In watch=, a function for each model can say which."
)


def document_id(key: str, key_is_number: bool) -> Any:
    return int(key) if key_is_number else key


class Access:
    """One visitor's view of the index. It remembers its answers, so make one for each search."""

    def __init__(self, ctx: ToolContext) -> None:
        self._ctx = ctx
        sources = [source for source in sources_of(ctx.inbox) if source.admits(ctx)]
        states, self._behind = current_states(sources) if sources else ({}, set())
        self.sources: dict[int, Source] = {}
        self.states: dict[int, IndexedSource] = {}
        for source in sources:
            if (state := states.get(source.key)) and state.passage_count and self._is_usable(source, state):
                self.sources[state.pk], self.states[state.pk] = source, state
        self.waits_for_pages = True  # until one has taken too long
        self._answers: dict[tuple[int, Any], bool] = {}

    def allowed(self, documents: Iterable[tuple[int, Any]]) -> set[tuple[int, Any]]:
        """Picks from pairs of a source's row and a document's id."""
        wanted = dict.fromkeys(each for each in documents if each[0] in self.sources)
        unknown: defaultdict[int, list[Any]] = defaultdict(list)
        for source_id, each in wanted:
            if (source_id, each) not in self._answers:
                unknown[source_id].append(each)
        for source_id, ids in unknown.items():
            keys = self._readable_keys(self.sources[source_id], ids)
            self._answers |= {(source_id, each): key_of(each) in keys for each in ids}
        return {each for each in wanted if self._answers[each]}

    def _is_usable(self, source: Source, state: IndexedSource) -> bool:
        if source.key not in self._behind:
            return True
        of_any = SourceChange.objects.filter(source_key=source.key).exclude(
            model__in=[DOCUMENT, state.id_model or DOCUMENT]
        )
        is_withheld = of_any.exists()
        if is_withheld and source.watch:
            logger.warning(_WITHHELD, source.name)
        return not is_withheld

    def _readable_keys(self, source: Source, ids: list[Any]) -> set[str]:
        keys = set(map(key_of, ids))
        if source.visible:
            try:
                keys &= set(map(key_of, source.visible(self._ctx, ids)))
            except Exception:
                logger.exception("Could not tell who may read the source %r, so it is withheld.", source.name)
                return set()
        # After `visible`, which may have answered for a row that is newer than the index's text of it.
        if source.visible or source.key in self._behind:
            changes = SourceChange.objects.filter(source_key=source.key, object_id__in=keys)
            keys -= set(changes.values_list("object_id", flat=True))
        return keys
