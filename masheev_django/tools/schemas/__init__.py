"""Builds the JSON Schemas of tools, and checks arguments against them."""
