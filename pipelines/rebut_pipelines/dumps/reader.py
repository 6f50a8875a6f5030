"""Reading a dump on two cores: one thread decompresses while the caller searches."""

import queue
import threading
from collections.abc import Callable, Generator, Iterator, Set
from contextlib import closing, suppress

from rebut_pipelines.dumps.containers import decompress, zstd_decoder
from rebut_pipelines.dumps.lines import Block, split_lines
from rebut_pipelines.dumps.parsing import Fields, parse
from rebut_pipelines.dumps.search import IdSearch
from rebut_pipelines.dumps.sources import Source, open_source, stat
from rebut_schemas.errors import DumpError
from rebut_schemas.manifests import DumpFile

_CHUNKS_AHEAD = 8


class DumpReader:
    """Reads one file as often as it is asked to, in the same decompression window."""

    def __init__(self, file: DumpFile, max_line_mb: int, on_read: Callable[[int], None]) -> None:
        self._file, self._max_line, self._on_read = file, max_line_mb << 20, on_read
        self._decoder = zstd_decoder()

    def scan(self, visit: Callable[[Block], None]) -> tuple[str, int]:
        """Visit every block. Gives the file's SHA-256 and its size."""
        with open_source(self._file.location, self._on_read) as source:
            with closing(self._blocks(source)) as blocks:
                for block in blocks:
                    visit(block)
                    source.hash_pending()
            return source.sha256(), source.position

    def find(self, ids: Set[str]) -> Iterator[Fields]:
        """The records with these ids, which are without prefix."""
        if not ids:
            return
        search = IdSearch(ids)
        with (
            open_source(self._file.location, self._on_read, hashed=False) as source,
            closing(self._blocks(source, counted=False)) as blocks,
        ):
            for block in blocks:
                yield from (row for row in parse(block, search.candidates(block)) if row.id in ids)

    def _blocks(self, source: Source, *, counted: bool = True) -> Generator[Block, None, None]:
        try:
            with closing(_read_ahead(decompress(source, self._decoder))) as chunks:
                yield from split_lines(chunks, source.location, self._max_line, counted=counted)
        except DumpError:
            self._check_unchanged()  # a file that is still being copied looks cut off
            raise
        self._check_unchanged()

    def _check_unchanged(self) -> None:
        if stat(self._file.location) != self._file:
            raise DumpError(f"{self._file.shown} changed while it was read; run again once it is complete")


def _read_ahead(chunks: Iterator[bytes]) -> Generator[bytes, None, None]:
    ready: queue.Queue[bytes | BaseException | None] = queue.Queue(_CHUNKS_AHEAD)
    abandoned = threading.Event()

    def produce() -> None:
        try:
            for chunk in chunks:
                ready.put(chunk)
                if abandoned.is_set():
                    return
            ready.put(None)
        except BaseException as error:
            ready.put(error)

    producer = threading.Thread(target=produce, name="decompress", daemon=True)
    producer.start()
    try:
        while (item := ready.get()) is not None:
            if isinstance(item, BaseException):
                raise item
            yield item
    finally:
        abandoned.set()
        with suppress(queue.Empty):  # make room, so that a waiting producer sees that it can stop
            while True:
                ready.get_nowait()
        producer.join()
