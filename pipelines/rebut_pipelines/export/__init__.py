"""A release in the Hugging Face layout, for readers who have no rebut."""
