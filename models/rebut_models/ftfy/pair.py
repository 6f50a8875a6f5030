"""An aligned pair: what the aligner gives, and what the classifier and the datasets take."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Pair:
    """Plain text in the writers' own spelling and case, with links as <url> and user names as <user>."""

    parent: str
    """The whole parent."""
    reply: str
    """The whole reply, commentary included, less the marker and struck-through words."""
    original: str
    """The parent's sentence, or run of sentences, that the reply rewrites."""
    edited: str
    """The rewrite as its author gave it, which may be a fragment."""
    rewritten: str
    """`original` with the rewrite put in. The same as `edited` unless that is a fragment."""
    original_tokens: list[str]
    edited_tokens: list[str]
    rewritten_tokens: list[str]
    alignment: list[tuple[int, int]]
    """Rising (index in original_tokens, index in edited_tokens) of each token that is copied."""
    copy_labels: list[int]
    """For each of original_tokens, 1 if the rewrite copies it and 0 if not (section 4.3)."""
    edits: list[str]
    """original_tokens interleaved with DELETE-N and new tokens; applied, it gives edited_tokens (4.2)."""
    removed: str
    """The original's side of the aligned phrases: the words that the rewrite replaces."""
    added: str
    """The rewrite's side of the aligned phrases: the words that it brings."""
