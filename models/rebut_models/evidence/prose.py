"""An article's sentences, less what is not prose: headings, lists, notes to readers and stray markup."""

import html
import re

from rebut_models.evidence.passages import count_words
from rebut_models.text.sentences import split_sentences

_SHORTEST_UNFINISHED = 12  # words; with fewer, and no full stop, it is a heading, a caption or a list item
_LONGEST_SENTENCE = 200  # words; more is a table or a list that has lost its line breaks

# Only with its semicolon: "&section=" in a URL is no entity.
_ENTITY = re.compile(r"&#?\w{2,10};")
_INVISIBLE = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f\xad\u200b\u200e\u200f\u2060\ufeff\ud800-\udfff]")
# What other tools leave behind when they turn wikis and web pages into JSON.
_BLOCK = re.compile(
    r"(?<!=)==++[^=\n]{1,120}+==++|\{\|(?:[^|{]|\|(?!\})){0,20000}+\|\}"
    r"|</?(?:p|br|hr|div|li|[ou]l|h[1-6]|table|t[rdh]|blockquote)\b[^<>]{0,200}+>",
    re.IGNORECASE,
)
_INLINE = re.compile(
    r"<!--.{0,500}?-->|__[A-Z]{3,20}__|'{2,5}|\{\{[^{}]{0,500}+\}\}|\[(?:\d{1,3}|[a-z]+ needed|edit)\]"
    r"|</?(?:a|[biu]|em|strong|span|su[bp]|small|big|font|ref|img|center|nowiki|noinclude|onlyinclude)"
    r"\b(?: [^<>]{0,300}+|/)?>"
)
_LINK = re.compile(r"\[\[(?:[^\[\]|]{0,200}+\|)*+([^\[\]|]{0,200}+)\]\]")
_WEB_LINK = re.compile(r"\[https?://[^\s\[\]]{1,500}+ ?([^\[\]\n]{0,200}+)\]")
_TABLE_OR_MENU = re.compile(r"\|\||\|-|[{ ]\| |\|\}|\w\|\w")
_WRAP = re.compile(r"(?<=[^\n.!?\"”]) ?\n ?(?=[a-z])")
_WRAPPED_LINE = re.compile(r"^(.{54,99}[^\s.!?\"”:]) ?\n(?=[^\n*•-])", re.MULTILINE)
# Where a template, such as a pronunciation, has gone.
_HOLLOW_BRACKETS = re.compile(r" ?\((?:[ ,;:]|or\b)*+\)|(?<=\()[ ,;:]++|(?<![ ,;])[ ,;]++(?=\))")
_LOOSE_MARK = re.compile(r" (?=[,.;](?:\s|$))|(?<=,)(?: ?,)+")
_BULLET = re.compile(r"^[*#:;•]+ ?")
_NOTE = re.compile(
    r"(?:This (?:article|page) is about|Not to be confused with|(?:Main articles?|See also|Further "
    r"information):|For [^.]{1,200}, see [A-Z]|.{1,120} redirects? here\.)"
)
_FINISHED = re.compile(r"[.!?…][\"'”’)\]]*$")


def plain(text: str) -> str:
    """One line, with no entities or control codes."""
    return " ".join(_visible(text).split())


def _visible(text: str) -> str:
    return _INVISIBLE.sub("", _ENTITY.sub(lambda entity: html.unescape(entity[0]), text))


def prose_sentences(text: str) -> list[str]:
    text = _WRAPPED_LINE.sub(r"\1 ", _WRAP.sub(" ", "\n".join(_visible(text).splitlines())))
    text = _WEB_LINK.sub(r"\1", _LINK.sub(r"\1", _INLINE.sub("", _BLOCK.sub("\n", text))))
    sentences = []
    for line in text.splitlines():
        line = _BULLET.sub("", _LOOSE_MARK.sub("", _HOLLOW_BRACKETS.sub("", " ".join(line.split()))))
        if not sentences and _NOTE.match(line) and count_words(line) < 60:
            continue
        sentences += [sentence for sentence in split_sentences(line) if _is_prose(sentence)]
    return sentences


def _is_prose(sentence: str) -> bool:
    words = count_words(sentence)
    if words > _LONGEST_SENTENCE or not any(map(str.isalpha, sentence)):
        return False
    if "|" in sentence and _TABLE_OR_MENU.search(sentence):
        return False
    return words >= _SHORTEST_UNFINISHED or bool(_FINISHED.search(sentence))
