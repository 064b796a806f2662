"""The admin pages for conversations and for one visitor's data."""
