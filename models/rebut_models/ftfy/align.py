"""Align an FTFY reply with the sentences of its parent that it rewrites (section 3.2)."""

import re
from collections.abc import Iterable
from itertools import pairwise

from rebut_models.ftfy.chain import rewritten_marker
from rebut_models.ftfy.edits import align_words, copy_labels, edit_sequence
from rebut_models.ftfy.original import find_original
from rebut_models.ftfy.pair import Pair
from rebut_models.ftfy.passages import Passage, cut_at_markers, quoted_lines
from rebut_models.ftfy.phrases import aligned_phrases, fold
from rebut_models.ftfy.rewrite import find_rewrite
from rebut_models.ftfy.splice import find_replaced, splice
from rebut_models.ftfy.window import Parent
from rebut_models.text.dialect import remove_invisible
from rebut_models.text.markdown import Paragraph, read_paragraphs
from rebut_models.text.masks import mask
from rebut_models.text.styled import Styled
from rebut_models.text.tokens import is_content_word, locate_tokens, tokenize

_ENCLOSED = re.compile(r"[\"“]([^\"“”]++)[\"”][.,]?|['‘]((?>(?:[^'‘’]|\b['’]\b)+))['’][.,]?")


def align(parent: str, reply: str, *, title: str | None = None) -> Pair | None:
    """The aligned pair, or None when the reply rewrites nothing.

    `parent` and `reply` are Reddit Markdown. For a post, `title` is its plain title and `parent` its text.
    """
    paragraphs = read_paragraphs(parent)
    if title:
        paragraphs.insert(0, Paragraph(Styled.of(mask(remove_invisible(title))), quote_depth=0))
    # The parent may be an FTFY too, and its marker is no part of its sentences.
    lines, parent_markers = cut_at_markers(paragraphs, expect_marker=False)
    lines = [line for line in lines if line.content.text]
    source = Parent(_as_text(lines), quoted_lines(lines))
    reply_paragraphs = read_paragraphs(reply)
    passages, markers = cut_at_markers(reply_paragraphs, expect_marker=True)
    rewrite = find_rewrite(source, passages, markers) if source.sentences else None

    parent, reply = _as_text(paragraphs), _as_text(passages)
    if chained := rewritten_marker(parent, parent_markers, _as_text(reply_paragraphs), rewrite):
        original, edited = chained
        return _pair(parent, reply or edited, ("", original, ""), edited)
    if rewrite is None:
        return None
    start, end = find_original(source, rewrite)
    cuts = (start, *find_replaced(source, rewrite, (start, end)), end)
    before, replaced, after = (source.text[a:b].replace("\n", " ") for a, b in pairwise(cuts))
    edited = _unquote(rewrite.content.text.replace("\n", " "), before + replaced + after)
    return _pair(parent, reply, (before, replaced, after), edited) if edited else None


def differs_in_content(pair: Pair) -> bool:
    """False when the pair differs only in stop words, expletives, special tokens, punctuation or case."""
    before, after = (
        [fold(token) for token in tokens if is_content_word(token)]
        for tokens in (pair.original_tokens, pair.rewritten_tokens)
    )
    return before != after


def _pair(parent: str, reply: str, parts: tuple[str, str, str], edited: str) -> Pair:
    """The original comes in three parts, of which the rewrite replaces the middle one."""
    original, rewritten = "".join(parts), splice(*parts, edited)
    old, new = list(locate_tokens(original)), list(locate_tokens(rewritten))
    original_tokens, edited_tokens = [token.text for token in old], tokenize(edited)
    # A fragment copies from its own place, though the same words may stand elsewhere in the sentence.
    skipped = sum(token.end <= len(parts[0]) for token in old)
    alignment = [(skipped + i, j) for i, j in align_words(original_tokens[skipped:], edited_tokens)]
    removed, added = aligned_phrases(original, old, rewritten, new)
    return Pair(
        parent=parent,
        reply=reply,
        original=original,
        edited=edited,
        rewritten=rewritten,
        original_tokens=original_tokens,
        edited_tokens=edited_tokens,
        rewritten_tokens=[token.text for token in new],
        alignment=alignment,
        copy_labels=copy_labels(original_tokens, alignment),
        edits=edit_sequence(original_tokens, edited_tokens, alignment),
        removed=removed,
        added=added,
    )


def _as_text(parts: Iterable[Paragraph | Passage]) -> str:
    return "\n".join(text for part in parts if (text := part.content.text))


def _unquote(edited: str, original: str) -> str:
    """Drop the quotation marks that present the rewrite, and any that it leaves without a partner."""
    if (enclosed := _ENCLOSED.fullmatch(edited)) and not _ENCLOSED.fullmatch(original):
        return (enclosed[1] or enclosed[2]).strip()
    if sum(map(edited.count, '"“”')) == 1 and sum(map(original.count, '"“”')) != 1:
        return edited.strip('"“” ')
    return edited
