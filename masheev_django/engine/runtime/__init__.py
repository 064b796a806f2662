"""Runs steps in this process, and starts and stops with it."""
