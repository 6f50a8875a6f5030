"""The evidence index, as far as it is in the store."""

import json
import struct
import zlib
from functools import partial

from rebut_pipelines.evidence.cutting import CutPart
from rebut_pipelines.evidence.reading import find_index
from rebut_pipelines.verify.findings import Findings, restore_or
from rebut_schemas.evidence import MANIFEST, SEGMENTS, ArticleScan
from rebut_schemas.manifests import Manifest
from rebut_schemas.store import Store

_SEARCHES, _REBUILDING = "search and later retrievals", "later changes to the index"
_REINDEX = restore_or("delete it and run `rebut index`")
_FOOTER_END = struct.Struct("<II")  # the length of the footer's JSON, and a magic number


class _Segment(Manifest):
    files: list[str]


def check_index(found: Findings) -> None:
    store = found.store
    if not store.exists(MANIFEST):
        return
    mend = restore_or("delete it and run `rebut index` on all the sources, with the same settings")
    index = found.attempt(MANIFEST, partial(find_index, store), _SEARCHES, mend)
    if index is None:
        return
    for entry in index.files:
        mend = restore_or(f"delete {entry.scan} and run `rebut index` on the file {entry.file.name}")
        scan = found.document(entry.scan, ArticleScan, _REBUILDING, mend)
        for path, size in scan.parts.items() if scan else ():
            found.file(path, _REBUILDING, mend)
            cut = CutPart(path, size, index.settings.min_article_words, index.settings.min_passage_words)
            found.file(cut.passages, _REBUILDING, _REINDEX)
            found.file(cut.digest, _REBUILDING, _REINDEX)
    found.file(index.titles, _SEARCHES, _REINDEX)
    if index.settings.backend != "tantivy":
        found.unchecked.append("What the OpenSearch server holds.")
        return
    for part in (part for parts in index.parts.values() for part in parts):
        segment = found.document(f"{SEGMENTS}/{part}.json", _Segment, _SEARCHES, _REINDEX)
        for name in segment.files if segment else ():
            path = f"{SEGMENTS}/{name}"
            found.once(path, None, partial(_checksum_fault, store, path), _SEARCHES, _REINDEX)


def _checksum_fault(store: Store, path: str) -> str | None:
    """Tantivy ends each file with the CRC-32 of the rest. Its Python binding has no call that checks it."""
    data = memoryview(store.read_bytes(path))
    try:
        length, _ = _FOOTER_END.unpack(data[-_FOOTER_END.size :])
        start = len(data) - _FOOTER_END.size - length
        if start >= 0 and json.loads(bytes(data[start : start + length]))["crc"] == zlib.crc32(data[:start]):
            return None
    except (struct.error, ValueError, KeyError, TypeError):
        return "it is damaged: its footer is gone"
    return "it is damaged: its checksum is not its footer's"
