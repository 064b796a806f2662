"""Runs server tools."""
