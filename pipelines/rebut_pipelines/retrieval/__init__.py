"""The retrieve stage: evidence for a release's ChangeMyView pairs."""
