"""Model versions: training one from a store, publishing, loading and promoting it."""
