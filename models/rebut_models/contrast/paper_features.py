"""The features of section 3.2, over the entire comments and over the aligned phrases."""

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import LCSseq, Levenshtein

from rebut_models.ftfy.pair import Pair
from rebut_models.resources.vectors import WordVectors
from rebut_models.text.tokens import tokenize

LONGEST_TEXT = 10_000  # characters, Reddit's limit for a comment; comparing two texts is quadratic


def character_edit_distance(removed: str, added: str) -> float:
    """Edits per character of the longer phrase: low for a typo or an oronym."""
    return Levenshtein.normalized_distance(removed[:LONGEST_TEXT].lower(), added[:LONGEST_TEXT].lower())


def character_jaccard_similarity(removed: str, added: str) -> float:
    """The share of the two phrases' distinct characters that both use."""
    before, after = set(removed.lower()), set(added.lower())
    return len(before & after) / len(before | after) if before or after else 1.0


def share_of_characters_copied(parent: str, reply: str) -> float:
    """The share of the reply's characters that the parent has in the same order: low if poorly aligned."""
    parent, reply = parent[:LONGEST_TEXT].lower(), reply[:LONGEST_TEXT].lower()
    return LCSseq.similarity(parent, reply) / len(reply) if reply else 0.0


def share_of_non_ascii_characters(text: str) -> float:
    """High for emojis and upside-down text."""
    return sum(not character.isascii() for character in text) / len(text) if text else 0.0


def share_of_words_in_vocabulary(words: list[str], vectors: WordVectors) -> float:
    """Low where a rare word points to a typo or a joke."""
    return sum(word in vectors for word in words) / len(words) if words else 1.0


def average_embedding(words: list[str], vectors: WordVectors) -> NDArray[np.float64]:
    """Shape (vectors.size,). Unknown words are passed over."""
    return vectors.average(words)


def cosine_similarity(first: NDArray[np.float64], second: NDArray[np.float64]) -> float:
    """0 if either vector is all zeros."""
    norms = np.linalg.norm(first) * np.linalg.norm(second)
    return float((first * second).sum() / norms) if norms else 0.0


def passes_overlap_baseline(pair: Pair) -> bool:
    """The paper's baseline: contrastive, unless the aligned phrases have nearly the same characters."""
    return not (
        character_jaccard_similarity(pair.removed, pair.added) > 0.9
        and character_edit_distance(pair.removed, pair.added) < 0.15
    )


def paper_features(pair: Pair, vectors: WordVectors) -> dict[str, float | NDArray[np.float64]]:
    """Ten numbers and four average embeddings."""
    features: dict[str, float | NDArray[np.float64]] = {
        "character_edit_distance": character_edit_distance(pair.removed, pair.added),
        "character_jaccard_similarity": character_jaccard_similarity(pair.removed, pair.added),
        "characters_copied": share_of_characters_copied(pair.parent, pair.reply),
        "non_ascii_characters": share_of_non_ascii_characters(pair.reply),
    }
    spans = {"parent": pair.parent, "reply": pair.reply, "removed": pair.removed, "added": pair.added}
    averages = {}
    for span, text in spans.items():
        words = tokenize(text[:LONGEST_TEXT])
        features[f"{span}_in_vocabulary"] = share_of_words_in_vocabulary(words, vectors)
        features[f"{span}_embedding"] = averages[span] = average_embedding(words, vectors)
    features["comment_similarity"] = cosine_similarity(averages["parent"], averages["reply"])
    features["phrase_similarity"] = cosine_similarity(averages["removed"], averages["added"])
    return features
