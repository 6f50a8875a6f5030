"""The extract stage: dumps in, raw rows by month out."""
