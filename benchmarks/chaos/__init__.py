"""Runs turns on three servers while they, Redis and PostgreSQL are killed, and checks what happened."""
