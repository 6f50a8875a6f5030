"""The release stage, and reading what it published."""
