"""Declares knowledge sources, reads text out of pages and files, and cuts it into passages and words."""
