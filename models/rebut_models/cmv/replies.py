"""Section 6.1: a root reply's paragraphs, and which of them are not its writer's own words."""

import re
from dataclasses import dataclass

from rebut_models.cmv.posts import EDIT_LABEL
from rebut_models.text.markdown import read_paragraphs
from rebut_models.text.sentences import sentence_spans

_RUN = 5  # words in a row that count as copied
_COPIED_SHARE = 0.8
_IN_QUOTATION_MARKS = re.compile(r'["“][^"“”]*+["”]\.?')
_NOTICE = re.compile(
    r"\A[^\n]{0,80}\byour (?:submission|comment|post|thread) has\W+(?:not\W+)?been removed"
    r"|message/compose\W{1,2}to=(?:%2F|/)r(?:%2F|/)changemyview",
    re.I,
)


@dataclass(frozen=True)
class ReplyParagraph:
    text: str
    quoted: bool
    """It is marked as a quotation."""
    from_post: bool
    """It repeats the post, marked or not."""


class Quotable:
    """A post's wording, whatever its case and punctuation."""

    def __init__(self, text: str) -> None:
        words = _words(text)
        self._text, self._runs = f" {' '.join(words)} ", set(_runs(words))

    def holds(self, text: str) -> bool:
        words = _words(text)
        if len(words) < _RUN:
            return bool(words) and f" {' '.join(words)} " in self._text
        starts = [at for at, run in enumerate(_runs(words)) if run in self._runs]
        return len({at + step for at in starts for step in range(_RUN)}) >= _COPIED_SHARE * len(words)


def read_reply(markdown: str, post: Quotable) -> list[ReplyParagraph]:
    """A quotation of the post that opens a paragraph is parted from the answer that follows it."""
    found = []
    for paragraph in read_paragraphs(markdown):
        text = EDIT_LABEL.sub("", paragraph.text)
        end = _quotation_end(text, paragraph.quoted, post)
        quotation, rest = text[:end], text[end:]
        if quotation:
            found.append(ReplyParagraph(quotation, paragraph.quoted, from_post=True))
        if rest.strip():
            # Without a blank line, Markdown takes the answer under a quotation for more of it.
            quoted = paragraph.quoted and not (rest.startswith("\n") and _has_bare_line(markdown, rest))
            quoted = quoted or bool(_IN_QUOTATION_MARKS.fullmatch(rest.strip()))
            copied = (quoted or len(_words(rest)) >= _RUN) and post.holds(rest)
            found.append(ReplyParagraph(rest.strip(), quoted, copied))
    return found


def is_moderators_notice(markdown: str) -> bool:
    """For dumps that do not say who spoke as a moderator."""
    return bool(_NOTICE.search(markdown))


def _quotation_end(text: str, quoted: bool, post: Quotable) -> int:
    end = 0
    for start, stop in sentence_spans(text):
        sentence = text[start:stop]
        if not (post.holds(sentence) and (quoted or end or len(_words(sentence)) > _RUN)):
            break
        end = stop
    return end


def _has_bare_line(markdown: str, text: str) -> bool:
    """Whether the text opens a line that has no `>`."""
    opening = _words(text)[:_RUN]
    lines = (line for line in markdown.split("\n") if not line.lstrip().startswith(">"))
    return any(_words(line[:200])[: len(opening)] == opening for line in lines)


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


def _runs(words: list[str]) -> list[tuple[str, ...]]:
    return list(zip(*(words[step:] for step in range(_RUN)), strict=False))
