"""Builds what the model is sent."""
