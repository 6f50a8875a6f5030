"""Contracts: Arrow schemas, settings, manifests, store layout and errors."""
