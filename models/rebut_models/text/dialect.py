"""Where Reddit's Markdown, and the way that people type it, differ from CommonMark."""

import re
from collections.abc import Callable
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline

from rebut_models.text.masks import mask

_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1f\xad\u200b\u2060\ufeff]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_LINE_START = r"(?m)^([ >]{0,20}+)"
_RESPELLINGS: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    (r"\\([~*])\\\1", r"\1\1"),  # markup typed into the rich-text editor, which escapes it
    (r"(?m)^\\>", ">"),
    (r"</?(?:s|del|strike)>", "~~"),  # other ways to strike words through
    ("(?>(?:[^\n\u0336]\u0336++)+)", lambda struck: "~~" + struck[0].replace("\u0336", "") + "~~"),
    (r"\b(\w{1,40}+)(?:(?>(?:\\?\^H){2,})|\\?\^W\b) ?", r"~~\1~~ "),
    (r">!((?:(?!>!).){1,2000}?)!<", r"\1"),  # a spoiler, which is no quote
    (r"~{3,}", "~~"),  # a generous strike-through, which is no code fence
    (r"\] \((?=<url>)", "]("),
    (_LINE_START + r"(#{2,6}+(?=\S)|#(?=[^\s\d#]\S*+ ++\S))", r"\1\2 "),  # but a lone #hashtag stays
    (_LINE_START + r"(?=\[[^\]\n]{1,200}+\]:(?! *+<url>))", r"\1\\"),  # "[Me]: hello" defines no link
    (r"(?m)^((?: {0,8}+>){8})[ >]++", r"\1 "),  # the parser drops what is nested too deep
]
_RAISED_GROUP = re.compile(r"\^++\(((?>(?:[^()]|\([^()]{0,200}+\)){0,500}))\)")
_CARETS = re.compile(r"(?P<literal>\^[_.-]{1,5}\^|(?<=\d)\^(?=-?\d))|\^+")


def remove_invisible(text: str) -> str:
    """Drop control and zero-width characters, and replace halves of surrogate pairs."""
    return _SURROGATE.sub("\ufffd", _INVISIBLE.sub("", text))


def to_commonmark(markdown: str) -> str:
    """Respell what CommonMark would misread. Links are masked first, as they hold `_` and `~`."""
    markdown = mask(remove_invisible(markdown))
    for pattern, replacement in _RESPELLINGS:
        markdown = re.sub(pattern, replacement, markdown)
    return markdown


@cache
def parser() -> MarkdownIt:
    """Indented text is read as prose, which on Reddit it mostly is. Escapes stay apart from other text."""
    markdown = MarkdownIt("commonmark", {"html": False, "maxNesting": 20})
    markdown.enable("table").disable(["code", "autolink", "text_join"])
    markdown.inline.ruler.before("emphasis", "strike", _strike)
    markdown.inline.ruler.before("emphasis", "superscript", _superscript)
    return markdown


def _strike(state: StateInline, silent: bool) -> bool:
    """Each `~~` is a token of its own, whatever spaces stand around it."""
    if not state.src.startswith("~~", state.pos, state.posMax):
        return False
    if not silent:
        state.push("strike", "", 0)
    state.pos += 2
    return True


def _superscript(state: StateInline, silent: bool) -> bool:
    """`^word` and `^(some words)` are read as ordinary text. Powers and faces keep their carets."""
    if state.src[state.pos] != "^":
        return False
    if group := _RAISED_GROUP.match(state.src, state.pos, state.posMax):
        if not silent:
            limit = state.posMax
            state.pos, state.posMax = group.span(1)
            state.md.inline.tokenize(state)
            state.posMax = limit
        state.pos = group.end()
    elif carets := _CARETS.match(state.src, state.pos, state.posMax):
        if not silent and carets["literal"]:
            state.push("text_special", "", 0).content = carets[0]
        state.pos = carets.end()
    return True
