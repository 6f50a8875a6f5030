"""Checking a store's files against their manifests and names. Nothing is written."""
