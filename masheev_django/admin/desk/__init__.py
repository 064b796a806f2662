"""The queue of what needs a person, and what staff do in a conversation."""
