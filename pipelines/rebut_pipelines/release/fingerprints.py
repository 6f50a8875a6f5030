"""Texts and ids as numbers, so that release can compare a whole corpus in little memory."""

import hashlib
import re


def fingerprint(text: str) -> int:
    """Equal for texts with the same letters and digits, whatever their case, spacing and punctuation."""
    return id_hash(re.sub(r"[\W_]+", "", text.casefold()) or text)


def id_hash(name: str) -> int:
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8).digest())
