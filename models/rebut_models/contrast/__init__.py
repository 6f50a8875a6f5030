"""The classifier that tells contrastive claims from jokes and corrections (section 3.2)."""
