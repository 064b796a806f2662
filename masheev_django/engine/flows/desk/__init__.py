"""Keeps staff and a visitor in touch, once a conversation needs a person."""
