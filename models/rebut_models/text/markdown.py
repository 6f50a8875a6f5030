"""Reddit Markdown, read into paragraphs of plain text that remember what was quoted, struck or stressed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from markdown_it import MarkdownIt

from rebut_models.text.tokens import URL, USER

_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])


@dataclass(frozen=True, slots=True)
class Paragraph:
    text: str
    quote_depth: int


def read_paragraphs(markdown: str) -> Iterator[Paragraph]:
    depth = 0
    for block in _PARSER.parse(re.sub(r"(?s)~~.{1,500}?~~", "", markdown[:40000])):
        depth += (block.type == "blockquote_open") - (block.type == "blockquote_close")
        text = block.content
        if block.children:
            text = "".join(c.content if "break" not in c.type else " " for c in block.children)
        text = re.sub(r"/?\bu/[\w-]+", USER, re.sub(r"https?://\S+", URL, text))
        if text.strip():
            yield Paragraph(" ".join(text.split()), depth)


def plain_text(markdown: str) -> str:
    """The text as a reader sees it, one paragraph to a line."""
    return "\n".join(paragraph.text for paragraph in read_paragraphs(markdown))
