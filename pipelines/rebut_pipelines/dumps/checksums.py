"""The SHA-256 lists that are published beside dumps."""

import json
import os
import re

from rebut_pipelines.dumps.sources import open_source
from rebut_schemas.errors import DumpError, InputError
from rebut_schemas.store import resolve
from rebut_schemas.web import shown

_HASH = r"(?P<hash>[0-9a-fA-F]{64})"
_FORMS = [
    re.compile(rf"{_HASH}\s+\*?(?P<name>.+)"),  # sha256sum
    re.compile(rf"SHA2?-?256 ?\((?P<name>.+)\) ?= {_HASH}"),  # BSD and OpenSSL
    re.compile(rf"(?P<name>.+?)\s+{_HASH}"),
    re.compile(rf"{_HASH}(?P<name>)"),  # alone in a file that is named after the dump
]


def read_checksums(location: str | os.PathLike[str]) -> dict[str, set[str]]:
    """The hashes by file name. A name has several where the list covers several editions."""
    with open_source(resolve(location)) as source:
        data = source.read_exactly(64 << 20)
    listing = shown(os.fspath(location))
    checksums: dict[str, set[str]] = {}
    for number, line in enumerate(data.decode(json.detect_encoding(data), "replace").splitlines(), 1):
        if (line := line.strip()) and not line.startswith("#"):
            match = next(filter(None, (form.fullmatch(line) for form in _FORMS)), None)
            if not match:
                raise InputError(f"{listing}, line {number}: expected a SHA-256 hash and a file name")
            path = match["name"] or os.path.splitext(location)[0]
            checksums.setdefault(re.split(r"[/\\]", path)[-1], set()).add(match["hash"].lower())
    if not checksums:
        raise InputError(f"{listing} lists no checksum")
    return checksums


def check_checksum(location: str, sha256: str, expected: set[str]) -> None:
    if expected and sha256 not in expected:
        raise DumpError(f"{location} has SHA-256 {sha256}, but the checksum file says {min(expected)}")
