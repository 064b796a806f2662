"""Carries a conversation's events and text to the clients that follow it."""
