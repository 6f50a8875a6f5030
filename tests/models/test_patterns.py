import re
from pathlib import Path

import rebut_models
import rebut_pipelines


def test_no_group_is_possessive():
    """Python 3.11.2, which Debian 12 ships, matches `(...)*+` wrongly. `(?>(...)*)` means the same."""
    possessive = re.compile(r"(?<!\\)\)(?:[*+?]|\{[\d,]+\})\+")
    folders = [Path(package.__file__).parent for package in (rebut_models, rebut_pipelines)]
    sources = [source for folder in folders for source in folder.rglob("*.py")]
    assert sources
    assert [source for source in sources if possessive.search(source.read_text())] == []
