"""Keeps the index of each inbox's knowledge up to date, and searches it."""
