"""The state machine. It runs under a conversation's lock, so it calls no network and no site code."""
