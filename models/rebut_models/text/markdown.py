"""Reddit Markdown, read into paragraphs of plain text that remember what was quoted, struck or stressed."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from markdown_it.token import Token

from rebut_models.text.dialect import parser, remove_invisible, to_commonmark
from rebut_models.text.styled import PLAIN, STRESSED, STRUCK, Styled

# The parser is quadratic on some input, so it never gets more than this: Reddit's limit for a comment.
_MAX_PARSED = 10_000
# Stars that the parser paired with nothing are failed emphasis or mark a correction, unless they censor
# a word or multiply.
_STARS = re.compile(r"(?P<literal>\b[^\W\d_]{1,2}\*{3,}|(?<=\w)\*++(?=\w)|(?<=\w )\*(?= \w))|\*+")
# A line this long that stops in mid-sentence was wrapped by an editor, not ended by its writer.
_WRAPPED_LENGTH = 35
_NO_MARKUP = re.compile(r"(?:(?P<quote>>) ?)?(?P<text>[A-Za-z\"'(][^\n\r\\`*_~^\[&|]*+)")


@dataclass(frozen=True, slots=True)
class Paragraph:
    """A paragraph, heading, list item, table row or code block."""

    content: Styled
    quote_depth: int
    """How many quotes it stands in. A line that follows a quoted one without a gap is quoted too."""
    listed: bool = False
    """It is an item of a list."""

    @property
    def quoted(self) -> bool:
        return self.quote_depth > 0

    @property
    def text(self) -> str:
        """Plain text without the struck words, with <url> and <user>. It is empty if all was struck."""
        return self.content.text


def plain_text(markdown: str) -> str:
    """The text without markup or struck words, each paragraph on a new line."""
    return "\n".join(text for paragraph in read_paragraphs(markdown) if (text := paragraph.text))


def read_paragraphs(markdown: str) -> list[Paragraph]:
    """The paragraphs that hold any text, in order."""
    paragraphs = (p for piece in _pieces(to_commonmark(markdown)) for p in _read_piece(piece))
    return [paragraph for paragraph in paragraphs if paragraph.content.written.strip()]


def _pieces(source: str) -> Iterator[str]:
    """Cut a very long text at the strongest breaks that it has."""
    start = 0
    while len(source) - start > _MAX_PARSED:
        limit = start + _MAX_PARSED
        cuts = (source.rfind(gap, limit - _MAX_PARSED // 2, limit) for gap in ("\n\n", "\n", ". ", " "))
        end = next((cut + 1 for cut in cuts if cut >= 0), limit)
        yield source[start:end]
        start = end
    yield source[start:]


def _read_piece(source: str) -> Iterator[Paragraph]:
    # Most comments are bare paragraphs, and the parser is the dearest step of aligning them.
    bare = [_NO_MARKUP.fullmatch(block.strip()) for block in source.split("\n\n") if block.strip()]
    if all(bare):
        return (Paragraph(Styled.of(m["text"]), int(bool(m["quote"]))) for m in bare if m)
    return _read_blocks(parser().parse(source))


def _read_blocks(blocks: Sequence[Token]) -> Iterator[Paragraph]:
    depth = 0
    number = ""
    row: list[Styled] | None = None
    for index, block in enumerate(blocks):
        match block.type:
            case "blockquote_open" | "blockquote_close":
                depth += block.nesting
            case "ordered_list_open" if _has_one_item(blocks, index):
                # "1984. What a year" is a sentence that starts with a number.
                number = f"{blocks[index + 1].info}{block.markup} "
            case "ordered_list_close" if number:
                yield Paragraph(Styled.of(number.strip()), depth)
                number = ""
            case "fence":
                yield Paragraph(Styled.of(block.content), depth)
            case "tr_open":
                row = []
            case "tr_close":
                yield Paragraph(Styled.join(row or [], " "), depth)
                row = None
            case "inline" if row is not None:
                row.append(_read_inline(block.children or []))
            case "inline":
                content = Styled.join([Styled.of(number), _read_inline(block.children or [])])
                yield Paragraph(content, depth, listed=blocks[index - 2].type == "list_item_open")
                number = ""


def _has_one_item(blocks: Sequence[Token], start: int) -> bool:
    item = blocks[start + 1]
    end = next(i for i in range(start + 2, len(blocks)) if blocks[i].level == item.level)
    return blocks[end + 1].type != item.type


def _read_inline(tokens: Sequence[Token]) -> Styled:
    parts: list[Styled] = []
    strikes_left = sum(token.type == "strike" for token in tokens) // 2 * 2  # an odd one strikes nothing
    stress = line_length = 0
    for index, token in enumerate(tokens):
        text = token.content
        match token.type:
            case "strike":
                strikes_left = max(0, strikes_left - 1)
            case "em_open" | "em_close" | "strong_open" | "strong_close":
                stress += token.nesting
            case "text":
                text = _STARS.sub(lambda stars: stars["literal"] or "", text)
            case "text_special":
                text = remove_invisible(text)
            case "image":
                text = ""
            case "hardbreak" | "softbreak":
                following = "".join(t.content for t in tokens[index + 1 : index + 4])
                wrapped = bool(parts) and _runs_on(parts[-1].written, following, line_length)
                text = " " if wrapped and token.type == "softbreak" else "\n"
        if text:
            line_length = 0 if text == "\n" else line_length + len(text)
            parts.append(Styled.of(text, STRUCK if strikes_left % 2 else STRESSED if stress else PLAIN))
    return Styled.join(parts)


def _runs_on(before: str, after: str, line_length: int) -> bool:
    """Whether a line end stands in mid-sentence."""
    if before.endswith(","):
        return after[:1].islower()
    return line_length >= _WRAPPED_LENGTH and after[:1].islower() and not before.endswith((".", "!", "?"))
