"""Dump reading, Beam jobs and releases."""
