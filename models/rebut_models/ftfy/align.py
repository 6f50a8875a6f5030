"""Align an FTFY reply with the sentences of its parent that it rewrites (section 3.2)."""

from rapidfuzz import fuzz

from rebut_models.ftfy.edits import align_words, copy_labels, edit_sequence
from rebut_models.ftfy.marker import MARKER
from rebut_models.ftfy.pair import Pair
from rebut_models.text.markdown import plain_text
from rebut_models.text.sentences import split_sentences
from rebut_models.text.tokens import is_content_word, tokenize


def align(parent: str, reply: str, *, title: str | None = None) -> Pair | None:
    """The aligned pair, or None when the reply rewrites nothing."""
    parent = f"{title or ''}\n{plain_text(parent)}".strip()
    parts = [p.strip() for p in MARKER.sub("\n", plain_text(reply)).split("\n") if any(map(str.isalnum, p))]
    sentences = split_sentences(parent)
    if not parts or not sentences:
        return None
    edited = parts[0]
    runs = [" ".join(sentences[i : i + n]) for n in (1, 2, 3) for i in range(len(sentences))]
    original = max(runs, key=lambda run: fuzz.ratio(run.lower(), edited.lower()))
    old, new = tokenize(original), tokenize(edited)
    alignment = align_words(old, new)
    labels, kept = copy_labels(old, alignment), {j for _, j in alignment}
    removed = " ".join(t for t, label in zip(old, labels, strict=True) if not label)
    added = " ".join(t for j, t in enumerate(new) if j not in kept)
    edits = edit_sequence(old, new, alignment)
    reply = "\n".join(parts)
    return Pair(
        parent, reply, original, edited, edited, old, new, new, alignment, labels, edits, removed, added
    )


def differs_in_content(pair: Pair) -> bool:
    """False when the pair differs only in stop words, expletives, special tokens, punctuation or case."""
    before, after = (
        [token.lower() for token in tokens if is_content_word(token)]
        for tokens in (pair.original_tokens, pair.rewritten_tokens)
    )
    return before != after
