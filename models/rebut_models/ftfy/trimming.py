"""Pare a rewrite down: what its writer put around it on the same line is not part of it."""

import re
from collections import Counter
from itertools import islice

from rebut_models.ftfy.window import CHANCE_COVERAGE, SURE_SCORE, Parent
from rebut_models.text.sentences import sentence_spans
from rebut_models.text.styled import STRUCK, Styled

_MAX_QUOTATIONS = 10
_REMARK_WORDS = 8
_LONG_CONTEXT = 200  # characters

_YOU_MEAN = re.compile(
    r"(?P<words>(?:(?:i think|i believe|did|do|don['’]?t|surely|(?:by|what) [^.!?]{0,40}?) )?"
    r"you (?:mean|meant|misspell?ed)(?: to (?:say|write|type))?(?: was)?|more like)\b[\s,:.…]*+(?=\S)",
    re.IGNORECASE,
)
_SUBSTITUTIONS = (
    re.compile(r"(?P<sign>s/(?P<old>[^/]{1,80})/)(?P<new>[^/]{1,80})(?:/[gi]{0,2})?"),
    re.compile(r"(?P<old>.{1,80}?) ?(?P<sign>-{1,3}>|=>|→) ?(?P<new>.{1,80})"),
)
_IN_QUOTES = re.compile(r"(?<!\S)[\"“]([^\"“”]++)(?:[\"”]|$)")


def inside_quotation_marks(content: Styled, parent: Parent) -> Styled:
    """Reduce 'It should say "X"' to X, when the words around X are not the parent's."""
    whole = parent.find_window(content)
    for quoted in islice(_IN_QUOTES.finditer(content.written), _MAX_QUOTATIONS):
        inside, lead_in = content[quoted.start(1) : quoted.end(1)], content.written[: quoted.start()]
        if len(lead_in.split()) < 2 or not inside.text or parent.has_unchanged(inside):
            continue
        score = parent.find_window(inside).score
        holds_the_copy = score >= max(SURE_SCORE, 0.9 * whole.score) and not parent.has('"')
        stands_apart = quoted.end() == len(content.written) and lead_in.endswith((". ", ": "))
        if holds_the_copy or (stands_apart and score and whole.coverage < CHANCE_COVERAGE / 2):
            return inside
    return content


def without_commentary(content: Styled, parent: Parent) -> Styled:
    """Drop the sentences at either end that take next to nothing from the parent, if the rest takes much."""
    window = parent.find_window(content)
    lengths = Counter(word.sentence for word in window.words)
    copied = Counter(window.words[j].sentence for _, j in window.matches)
    kept = [sentence for sentence, count in copied.items() if count >= CHANCE_COVERAGE * lengths[sentence]]
    if not kept or window.score < max(SURE_SCORE, CHANCE_COVERAGE * sum(lengths[n] for n in kept)):
        return content
    spans = sentence_spans(content.written)
    # A few last words before the marker are more often the punch line than a remark.
    is_remark = sum(length for sentence, length in lengths.items() if sentence > kept[-1]) >= _REMARK_WORDS
    core = content[spans[kept[0]][0] : spans[kept[-1]][1] if is_remark else None]
    return content if parent.has_unchanged(core) else core  # the new sentences are then the edit


def without_long_context(content: Styled, parent: Parent) -> Styled:
    """Where a whole comment was copied for the sake of one edit, keep the sentences that changed."""
    if len(content.written) < _LONG_CONTEXT:
        return content
    spans = sentence_spans(content.written)
    changed = [(start, end) for start, end in spans if not parent.has_unchanged(content[start:end])]
    if not changed:
        return content
    core = content[changed[0][0] : changed[-1][1]]
    is_long = len(content.written) - len(core.written) >= _LONG_CONTEXT
    return core if is_long and core.text and parent.find_window(core).coverage >= CHANCE_COVERAGE else content


def without_framing(content: Styled, parent: Parent) -> Styled:
    """Reduce "you mean X" to X, and read "s/old/new/" and "old -> new" as a strike-through."""
    for pattern in _SUBSTITUTIONS:
        change = pattern.fullmatch(content.written)
        if change and parent.has(change["old"]) and not parent.has(change["sign"]):
            return Styled.join([Styled.of(change["old"], STRUCK), Styled.of(change["new"])], " ")
    framing = _YOU_MEAN.match(content.written)
    if framing and not parent.has(framing["words"][1:]):
        return content[framing.end() :]
    return content
