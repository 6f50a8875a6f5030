"""Dictionary forms of English words, by look-up: no tagger, so a word has one lemma wherever it stands."""

from functools import lru_cache

import simplemma


@lru_cache(maxsize=200_000)
def lemma(token: str) -> str:
    """In lower case, and the same however the token is capitalised."""
    word = token.lower()
    if not word.isalpha():
        return word
    found = simplemma.lemmatize(word, "en").lower()
    if found == word and word.endswith(("ans", "ites", "is")):  # peoples are listed with their capital
        found = simplemma.lemmatize(word.capitalize(), "en").lower()
    return found
