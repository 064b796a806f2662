"""The WebSocket door, on Channels."""
