"""Comparing two releases. It needs the folder of releases and nothing else of the store."""
