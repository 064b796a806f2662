"""Calls a model, with its retries and fallback. It needs no conversation."""
