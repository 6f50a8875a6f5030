"""The article in a web page, found with jusText as in the paper."""

import codecs
import re
from contextlib import suppress
from functools import cache

import justext
import lxml.etree
import lxml.html

_DECLARED = re.compile(rb"""charset\s*=\s*["']?([\w-]+)""", re.IGNORECASE)
_XML_DECLARATION = re.compile(r"^\s*<\?xml[^>]*>")
_NOT_MEANT = ("iso8859-1", "ascii", "utf-8")  # by pages that are in fact Windows-1252


def read_webpage(page: bytes, content_type: str = "") -> tuple[str, str]:
    """Its title, and its paragraphs less menus, footers and the like. Both are empty if it has none."""
    markup = _XML_DECLARATION.sub("", _decode(page, content_type))
    try:
        tree = lxml.html.document_fromstring(markup)
        paragraphs = justext.justext(markup, _stop_words())
    except (lxml.etree.LxmlError, ValueError):
        return "", ""
    titles = tree.xpath("//meta[@property='og:title']/@content") or tree.xpath("//title/text()") or [""]
    kept = (each.text for each in paragraphs if not each.is_boilerplate and not each.is_heading)
    return str(titles[0]), "\n\n".join(" ".join(text.split()) for text in kept)


def _decode(page: bytes, content_type: str) -> str:
    """Servers often declare the wrong encoding, whereas bytes are hardly ever valid UTF-8 by chance."""
    if page.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return page.decode("utf-16", "replace")
    with suppress(UnicodeDecodeError):  # incremental, because crawlers cut long pages anywhere
        return codecs.getincrementaldecoder("utf-8-sig")().decode(page)
    declared = _DECLARED.search(content_type.encode(errors="replace") + b" " + page[:4096])
    with suppress(LookupError, UnicodeError):
        if declared and (name := codecs.lookup(declared[1].decode()).name) not in _NOT_MEANT:
            return page.decode(name, "replace")
    return page.decode("cp1252", "replace")


@cache
def _stop_words() -> frozenset[str]:
    return frozenset(justext.get_stoplist("English"))
