"""Links and user names, which become the special tokens of section 3.2."""

import re

from rebut_models.text.tokens import URL, USER

# A link stops at a tilde pair or a star, which close markup, and holds brackets only in pairs.
_PATH = r"(?>(?:[^\s<>()\[\]\"“”*~`|]|~(?!~)|\([^\s()]{0,200}+\))+)"
_HOST = r"(?:[a-z0-9-]{1,63}+\.){1,4}(?:com|org|net|edu|gov|io|be|it|ly|tv|co|uk)/"
_LINK = re.compile(
    rf"<https?://[^\s<>]++>|(?:https?://|ftp://|(?<![^\W_])www\.(?=\w)|(?<![\w./-]){_HOST}){_PATH}",
    re.IGNORECASE,
)
# A name may be written with escaped underscores, or be the thing that a reply edits with markup.
_NAME = re.compile(r"(?:/|(?<![^\W_])(?<!/))[uU]/(?:~~[\w-]{1,30}~~|\*{1,3})?(?>(?:\\?[A-Za-z0-9_-]){3,})")


def mask(text: str) -> str:
    """The text with <url> for each link and <user> for each user name."""
    if "/" not in text and "www." not in text.lower():
        return text
    return _NAME.sub(USER, _LINK.sub(_mask_link, text))


def _mask_link(link: re.Match[str]) -> str:
    """Punctuation at the end belongs to the sentence."""
    return URL + link[0][len(link[0].rstrip(".,;:!?'’")) :]
