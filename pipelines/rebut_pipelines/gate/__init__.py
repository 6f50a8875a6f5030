"""The quality gate: whether the release that the store would give is fit to publish."""
