"""The evidence index: articles in, passages out, and a search over them."""
