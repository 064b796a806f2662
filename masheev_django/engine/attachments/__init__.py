"""The files that visitors send: taking them in, giving them to messages, and handing them out."""
