"""Doors for clients that speak other protocols, and descriptions of our own for their tools."""
