"""From joined records to annotated rows: align, classify, and name what rules a pair out."""

from collections.abc import Collection
from typing import Any

import pyarrow as pa

from rebut_models.contrast.classifier import Classifier
from rebut_models.ftfy.align import align, differs_in_content
from rebut_models.ftfy.marker import has_marker
from rebut_models.ftfy.pair import Pair
from rebut_models.text.bots import signed_by_bot
from rebut_pipelines.dumps.records import Record
from rebut_pipelines.release.fingerprints import fingerprint
from rebut_schemas.tables import ANNOTATED, Dropped

Row = dict[str, Any]

_FROM_PAIR = [name for name in ANNOTATED.names if name in Pair.__dataclass_fields__]


def annotate_rows(
    replies: list[Record], parents: list[Record], unsearched: Collection[str], classifier: Classifier
) -> pa.Table:
    """`parents` matches `replies` row for row, with a null id where the parent was not found."""
    annotated = [
        _annotate(reply, parent if parent["id"] else None, unsearched)
        for reply, parent in zip(replies, parents, strict=True)
    ]
    aligned = [(row, pair) for row, pair in annotated if pair]
    probabilities = classifier.probabilities([pair for _, pair in aligned])
    for (row, _), probability in zip(aligned, probabilities, strict=True):
        row["contrast_probability"] = probability
    return pa.Table.from_pylist([row for row, _ in annotated], ANNOTATED)


def _annotate(reply: Record, parent: Record | None, unsearched: Collection[str]) -> tuple[Row, Pair | None]:
    # A rewrite is mostly its parent's words, so a parent's deletion takes the reply's text with it.
    text = None if parent and parent["removed"] else reply["text"]
    row: Row = {
        "reply_id": reply["id"],
        "parent_id": reply["parent_id"],
        "thread_id": reply["thread_id"],
        "subreddit": reply["subreddit"],
        "created_utc": reply["created_utc"],
        "score": reply["score"],
        "reply_text": text,
        "parent_text": _whole_text(parent) if parent else None,
    }
    pair = None
    if text and parent and has_marker(text):
        pair = align(parent["text"] or "", text, title=parent["title"])
    if pair:
        row |= {name: getattr(pair, name) for name in _FROM_PAIR}
        row |= {"original_hash": fingerprint(pair.original), "rewritten_hash": fingerprint(pair.rewritten)}
    return row | {"dropped": _drop_reason(reply, parent, pair, unsearched)}, pair


def _whole_text(parent: Record) -> str | None:
    return None if parent["removed"] else "\n\n".join(filter(None, (parent["title"], parent["text"])))


def _drop_reason(
    reply: Record, parent: Record | None, pair: Pair | None, unsearched: Collection[str]
) -> Dropped | None:
    text = reply["text"] or ""
    if reply["removed"]:
        return Dropped.REPLY_DELETED
    if parent and parent["removed"]:
        return Dropped.PARENT_DELETED
    if not has_marker(text):
        return Dropped.MARKER_EDITED_OUT
    if reply["author_kind"] in ("bot", "deltabot") or signed_by_bot(text):
        return Dropped.BOT
    if parent is None:
        too_soon = (reply["parent_id"] or "")[:2] in unsearched
        return Dropped.PARENT_DUMP_DELETED if too_soon else Dropped.PARENT_MISSING
    if pair is None:
        return Dropped.NO_REWRITE
    return None if differs_in_content(pair) else Dropped.STOP_WORDS_ONLY
