"""Hugging Face models: the backbone that a generator adapts, and those that rank and judge its text."""
