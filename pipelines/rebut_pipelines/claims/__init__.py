"""The claim generator and a store: training it on a release, and Table 4."""
