"""Declares function tools and client tools, and keeps the registry of server tools."""
