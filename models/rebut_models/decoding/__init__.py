"""Searching for the likeliest output of any step-by-step decoder."""
