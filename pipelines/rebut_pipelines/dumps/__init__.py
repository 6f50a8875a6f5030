"""Finding, decompressing and parsing Reddit dumps."""
