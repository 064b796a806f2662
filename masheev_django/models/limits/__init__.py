"""The tables that count what visitors use."""
