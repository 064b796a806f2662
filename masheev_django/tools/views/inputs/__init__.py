"""Finds what a view takes, and whether it needs sign-in, without sending it a request."""
