"""Word vectors through gensim, by name or by file."""

import codecs
import logging
import re
import sys
import zlib
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from rebut_models.resources.record import LocalResource, describe
from rebut_schemas.errors import ResourceError

_GENSIM_NAME = re.compile(r"[a-z0-9]+(?:-[a-z0-9]+)+")
_HEADER = re.compile(rb"\d+[ \t]+\d+\s*")
_TEXT_ROW = re.compile(rb"\S+(?: [-+.\deE]+)+\s*")
_LONGEST_ROW = 1 << 16


def locate_vectors(source: str) -> LocalResource:
    """The file at `source`, or that of the gensim model so named, downloaded if need be."""
    path = Path(source).expanduser()
    if path.is_file():
        return describe(str(path.resolve()), [path])
    if path.exists() or not _GENSIM_NAME.fullmatch(source):
        raise ResourceError(f"{source} is neither a file nor a gensim name like glove-wiki-gigaword-50")
    return describe(source, [_download(source)])


class WordVectors:
    """A word2vec (text or binary) or GloVe file, which may be gzipped."""

    def __init__(self, path: Path) -> None:
        from gensim.models import KeyedVectors

        try:
            header, binary = _layout(path)
            self._vectors = KeyedVectors.load_word2vec_format(
                str(path), binary=binary, no_header=not header, unicode_errors="replace"
            )
        except (OSError, EOFError, ValueError, zlib.error) as error:
            raise ResourceError(
                f"{path} is not a whole word2vec or GloVe file (a gzipped one must end in .gz)"
            ) from error
        self.size: int = self._vectors.vector_size

    def __contains__(self, word: str) -> bool:
        return self._index(word) is not None

    def average(self, words: Sequence[str]) -> NDArray[np.float64]:
        """The mean vector of the known words, or zeros if there is none."""
        known = [index for word in words if (index := self._index(word)) is not None]
        if not known:
            return np.zeros(self.size)
        return np.asarray(self._vectors.vectors[known].mean(axis=0, dtype=np.float64))

    def _index(self, word: str) -> int | None:
        indices: dict[str, int] = self._vectors.key_to_index
        return indices.get(word, indices.get(word.lower()))


def _layout(path: Path) -> tuple[bool, bool]:
    """Whether the file has a header, and whether it is binary: gensim must be told both."""
    from gensim import utils

    with utils.open(str(path), "rb") as stream:
        first, second = stream.readline(_LONGEST_ROW), stream.readline(_LONGEST_ROW)
    if _HEADER.fullmatch(first):
        return True, not _TEXT_ROW.fullmatch(second)
    if _TEXT_ROW.fullmatch(first.removeprefix(codecs.BOM_UTF8)):
        return False, False
    raise ValueError("neither a header nor a vector")


def _download(name: str) -> Path:
    from gensim import downloader

    # The downloader asks the network even for what it already has.
    cached = Path(downloader.BASE_DIR, name, f"{name}.gz")
    if cached.is_file():
        return cached
    # It also logs a traceback when offline, and draws its progress on standard output.
    logger = logging.getLogger(downloader.logger.name)
    was_disabled, logger.disabled = logger.disabled, True
    try:
        with redirect_stdout(sys.stderr):
            return Path(downloader.load(name, return_path=True))
    except Exception as error:  # the downloader raises bare Exception
        raise ResourceError(
            f"gensim could not download the word vectors {name} (no network, or no such name); "
            "try again where GitHub can be reached, or give a word2vec or GloVe file"
        ) from error
    finally:
        logger.disabled = was_disabled
