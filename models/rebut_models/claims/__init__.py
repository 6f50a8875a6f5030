"""The contrastive claim generator: section 4 of Hidey and McKeown (2019)."""
