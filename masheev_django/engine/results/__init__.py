"""Counts how conversations went. It reads them afterwards, so that a turn pays nothing for it."""
