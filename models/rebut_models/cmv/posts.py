"""A post as a statement: without the subreddit's marks, its footnote, and what was added after the debate."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from rebut_models.text.markdown import plain_text, read_paragraphs
from rebut_models.text.masks import mask

_MARK = r"(?:T?CMV|change my (?:view|mind))"
_OPENING_MARK = re.compile(rf"^\s*+(?:[\[(]{_MARK}[\])]|T?CMV\b|{_MARK}(?= ?[:-]))[\s:;,.!–—-]*+", re.I)
# Spelled out, it must stand apart from the sentence: "Nothing can change my mind" keeps its end.
_CLOSING_MARK = re.compile(
    rf"(?:[\[(]{_MARK}[.!?]?[\])]|(?:\bplease,? )?(?<!/)(?<!\bon )(?<!\bof )(?<!\bto )\bT?CMV"
    rf"|(?:^|(?<=[.,;!?-] ))(?:please,? )?{_MARK})(?:,? (?:please|reddit))?[\s.!?]*+$",
    re.I,
)
_CHALLENGE = re.compile(
    rf"(?:^|(?<=[.!?)] ))(?:(?:so|now|again|please|someone|reddit|go ahead and|try to),? ){{0,3}}{_MARK}"
    r"(?:,? (?:please|reddit))?(?:[.!]++(?: :\))? ?|$)",
    re.I,
)
_RULE = re.compile(r"(?:^| )_{3,}+(?: >|$)")  # left as text in sources that lost their line breaks
_FOOTNOTE = re.compile(
    r"(?:hello\W+users of cmv\W+)?this is a footnote from (?:the cmv|your) moderators", re.I
)
_ORDINAL = r"(?:final|last|important|quick|big|late|major|minor|ninja|another|first|second|third|\d\w\w)"
EDIT_LABEL = re.compile(
    rf"^\W{{0,3}}(?:{_ORDINAL} )?(?:"
    r"(?:edit(?:s|ed)?|updates?|eta) ?#?\d{0,2}(?: ?\([^)]{0,40}\))? ?(?:[:;,./)\]>–—-]++|$)"
    r"|edit(?:ed)? (?:to (?:add|clarify|say)|for \w+)\b:?|edit ?#?\d{1,2}\b"
    r"|(?-i:EDIT\b|UPDATE\b|Edit(?= [A-Z]))"
    r")\s*",
    re.I,
)
_EDIT_ASIDE = re.compile(r" ?[\[(]edit(?:ed)?\b[^\[\]()]{0,500}[\])]", re.I)
_EDIT_IN_LINE = re.compile(r"\b(?:EDIT|Edit|(?<=[.!?)] )edit) ?[\d.]{0,4}(?::|- ).*")


@dataclass(frozen=True)
class Statement:
    title: str
    body: str

    @property
    def text(self) -> str:
        return "\n\n".join(filter(None, (self.title, self.body)))


def read_statement(title: str, markdown: str) -> Statement:
    paragraphs = [_less_asides(lines) for lines in _less_edits(list(_less_footnote(markdown)))]
    if paragraphs:
        paragraphs[-1] = _less_closing_mark(paragraphs[-1])
    return Statement(clean_title(title), "\n\n".join(filter(None, paragraphs)))


def clean_title(title: str) -> str:
    """A title is not Markdown, so it keeps its stars and brackets."""
    return _less_closing_mark(_OPENING_MARK.sub("", " ".join(mask(title).split())))


def whole_post(title: str, markdown: str) -> str:
    """All that a reply might quote."""
    return f"{title}\n{plain_text(markdown)}"


def _less_closing_mark(text: str) -> str:
    found = _CLOSING_MARK.search(text, max(0, len(text) - 60))
    return text[: found.start()].rstrip(" \n,;:–—-") if found else text


def _less_footnote(markdown: str) -> Iterator[list[str]]:
    """The lines of each paragraph."""
    in_footnote = False
    for paragraph in read_paragraphs(markdown):
        text = paragraph.text
        if found := _FOOTNOTE.search(text):
            text, in_footnote = text[: found.start()], True
        elif in_footnote := in_footnote and paragraph.quoted:
            continue
        if lines := [line.strip() for line in text.split("\n") if any(map(str.isalnum, line))]:
            yield lines


def _less_edits(paragraphs: list[list[str]]) -> Iterator[list[str]]:
    """An edit runs to the post's end, unless it was put above most of the text: then to its paragraph's."""
    before, left = 0, sum(len(line) for lines in paragraphs for line in lines if not EDIT_LABEL.match(line))
    for lines in paragraphs:
        edit = next((at for at, line in enumerate(lines) if EDIT_LABEL.match(line)), len(lines))
        if edit:
            yield lines[:edit]
        before += sum(map(len, lines[:edit]))
        if edit < len(lines):
            heading = not EDIT_LABEL.sub("", lines[edit])
            if before and (heading or 3 * before >= left):
                return
            if after := [line for line in lines[edit:] if not before and not EDIT_LABEL.match(line)]:
                yield after


def _less_asides(lines: list[str]) -> str:
    for aside in (_RULE, _EDIT_ASIDE, _EDIT_IN_LINE, _CHALLENGE):
        lines = [aside.sub("", line).strip() for line in lines]
    return "\n".join(filter(None, lines))
