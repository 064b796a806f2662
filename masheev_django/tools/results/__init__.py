"""The results of calls, and the cards that they show."""
