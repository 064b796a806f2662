"""What doors ask for. Each function checks its input and then makes one transition or one read."""
