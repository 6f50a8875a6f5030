"""Removing text from every stage of a store, and pruning its old releases."""
