"""Reads HTML pages, and fills in their forms."""
