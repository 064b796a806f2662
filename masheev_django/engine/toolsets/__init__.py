"""Where tools come from, and which of them a visitor may use."""
