"""Language resources, each given by name or by path and known by its hash."""
