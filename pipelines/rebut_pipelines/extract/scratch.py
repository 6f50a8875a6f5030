"""Just enough of every record, kept on local disk, to find parents without decompressing a dump twice."""

import shutil
import struct
import tempfile
from collections.abc import Iterator, Set
from contextlib import suppress
from typing import IO

import msgspec
import zstandard

from rebut_pipelines.dumps.skim import DECODER, Block, Skim
from rebut_schemas.errors import SettingsError
from rebut_schemas.settings import ExtractSettings

_HEADER = struct.Struct("<II")
_KEEP_FREE = 1 << 30


def scratch_room(settings: ExtractSettings) -> int:
    folder = settings.scratch_dir or tempfile.gettempdir()
    try:
        free = shutil.disk_usage(folder).free
    except OSError as error:
        raise SettingsError(f"setting extract.scratch_dir: {folder}: {error.strerror}") from None
    room = max(free - _KEEP_FREE, free // 2)
    return room if settings.max_scratch_gb is None else min(room, int(settings.max_scratch_gb * 1e9))


class Scratch:
    """A file with no name, so that it is gone however the process ends. Out of room, it gives up."""

    def __init__(self, settings: ExtractSettings, expected_size: int) -> None:
        self._room = scratch_room(settings)
        self._file: IO[bytes] | None = None
        self._encoder = msgspec.json.Encoder()
        self._compressor = zstandard.ZstdCompressor(level=-3)
        self.size = 0
        if expected_size < self._room:
            with suppress(OSError):
                self._file = tempfile.TemporaryFile(dir=settings.scratch_dir)  # noqa: SIM115

    @property
    def complete(self) -> bool:
        return self._file is not None

    def add(self, block: Block) -> None:
        if self._file is None:
            return
        ids, rows = block.ids.encode(), self._compressor.compress(self._encoder.encode_lines(block.rows))
        try:
            self.size += self._file.write(_HEADER.pack(len(ids), len(rows)) + ids + rows)
            self._file.flush()
        except OSError:
            self.close()
        if self.size > self._room:
            self.close()

    def find(self, ids: Set[str]) -> Iterator[Skim]:
        """The records with these ids, given without prefix. Only blocks that hold one are unpacked."""
        assert self._file is not None
        wanted = {name.encode() for name in ids}
        decompressor = zstandard.ZstdDecompressor()
        self._file.seek(0)
        while wanted and (header := self._file.read(_HEADER.size)):
            ids_size, rows_size = _HEADER.unpack(header)
            held = self._file.read(ids_size).split()
            if wanted.isdisjoint(held):
                self._file.seek(rows_size, 1)
                continue
            lines = decompressor.decompress(self._file.read(rows_size)).split(b"\n")
            yield from (DECODER.decode(lines[at]) for at, name in enumerate(held) if name in wanted)

    def close(self) -> None:
        file, self._file = self._file, None
        if file:
            with suppress(OSError):  # a full disk refuses the last buffered bytes too
                file.close()
