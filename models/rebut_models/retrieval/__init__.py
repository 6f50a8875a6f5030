"""Choosing passages and keyphrases for a statement: sections 4 and 6.1 of Hua, Hu and Wang (2019)."""
