"""Reading a dump on two cores: one thread decompresses while the caller skims."""

import queue
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, suppress

from rebut_pipelines.dumps.containers import decompress
from rebut_pipelines.dumps.skim import Block, Malformed, skim
from rebut_pipelines.dumps.sources import Source

_CHUNKS_AHEAD = 8


@contextmanager
def read_blocks(
    source: Source, max_line_mb: int, set_aside: Callable[[Malformed], None] = lambda malformed: None
) -> Iterator[Iterator[Block]]:
    with closing(_read_ahead(source)) as chunks:
        yield skim(chunks, source.location, max_line_mb << 20, set_aside)


def _read_ahead(source: Source) -> Generator[bytes, None, None]:
    ready: queue.Queue[bytes | BaseException | None] = queue.Queue(_CHUNKS_AHEAD)
    abandoned = threading.Event()

    def produce() -> None:
        try:
            for chunk in decompress(source):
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
