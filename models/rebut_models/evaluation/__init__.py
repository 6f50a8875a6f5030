"""Scoring generated text: automatic measures, their uncertainty, and human rating studies."""
