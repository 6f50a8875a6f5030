"""The trainer that both generators share."""
