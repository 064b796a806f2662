"""Rates, the daily token budget, and the record of usage."""
