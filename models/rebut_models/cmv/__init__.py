"""ChangeMyView text: cleaning, topic signatures, sentence functions and filters."""
