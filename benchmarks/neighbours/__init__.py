"""Runs each greedy or slow neighbour beside a stranger, who chats and loads a page of the site."""
