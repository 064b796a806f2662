"""The admin pages for an inbox: its settings, its tools, "Try it" and its usage."""
