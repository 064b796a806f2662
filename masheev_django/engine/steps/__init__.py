"""The slow work between transitions: one model call, or one tool call."""
