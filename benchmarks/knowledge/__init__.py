"""Recall, speed and memory of the knowledge search, beside LlamaIndex."""
