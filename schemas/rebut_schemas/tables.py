"""Arrow schemas. Each field carries its own description, from which the reference page is made."""

from enum import StrEnum

import pyarrow as pa

SCHEMA_VERSION = 1
SPLITS = ("train", "validation", "test")


class Dropped(StrEnum):
    """Why an FTFY reply is not in `ftfy`. The first that applies is recorded."""

    REPLY_DELETED = "reply_deleted"
    PARENT_DELETED = "parent_deleted"
    MARKER_EDITED_OUT = "marker_edited_out"
    BOT = "bot"
    PARENT_DUMP_DELETED = "parent_dump_deleted"
    PARENT_MISSING = "parent_missing"
    NO_REWRITE = "no_rewrite"
    STOP_WORDS_ONLY = "stop_words_only"
    NOT_CONTRASTIVE = "not_contrastive"
    AFTER_TEST_END = "after_test_end"
    DUPLICATE = "duplicate"
    REPEATS_TRAINING = "repeats_training"


DROP_REASONS = {
    Dropped.REPLY_DELETED: "The reply was deleted or removed, even if only later. Its text is null.",
    Dropped.PARENT_DELETED: "The parent was. Its text is null, and so is the reply's, which repeats it.",
    Dropped.MARKER_EDITED_OUT: "A later retrieval of the reply no longer says FTFY.",
    Dropped.BOT: "The reply's author has a bot's name, or the reply says that it is from a bot.",
    Dropped.PARENT_DUMP_DELETED: "A dump that might hold the parent was deleted before it could be searched.",
    Dropped.PARENT_MISSING: "No dump holds the parent. The row is completed when one that does is added.",
    Dropped.NO_REWRITE: "The reply offers nothing in place of the parent's words.",
    Dropped.STOP_WORDS_ONLY: "The two sides differ only in stop words, expletives and special tokens.",
    Dropped.NOT_CONTRASTIVE: "The contrast probability is below the threshold.",
    Dropped.AFTER_TEST_END: "The reply is later than `release.test_end`.",
    Dropped.DUPLICATE: "An earlier pair has the same words on both sides.",
    Dropped.REPEATS_TRAINING: "It would be in validation or test, and one side is also a training sentence.",
}


def _field(name: str, kind: pa.DataType, description: str) -> pa.Field:
    return pa.field(name, kind, metadata={"description": description})


def _list(kind: pa.DataType) -> pa.DataType:
    return pa.list_(pa.field("element", kind))  # Parquet's name for it, so that schemas read back equal


_TEXT, _TOKENS = pa.string(), _list(pa.string())

RECORD = pa.schema(
    [
        _field("id", _TEXT, "The comment's (`t1_`) or post's (`t3_`) id."),
        _field("parent_id", _TEXT, "What a comment answers. Null for a post."),
        _field("thread_id", _TEXT, "The post that it stands under, or its own id."),
        _field("subreddit", _TEXT, "As the dump spells it."),
        _field("created_utc", pa.int64(), "Seconds since 1970."),
        _field("retrieved_utc", pa.int64(), "When the archive last fetched it, if known."),
        _field("author", _TEXT, "A keyed hash of the lower-cased name. Null for a deleted account."),
        _field("author_kind", _TEXT, "`person`, `bot` or `deltabot`, by the name. Null if there is none."),
        _field("distinguished", _TEXT, "`moderator` or `admin`, where the author spoke as one."),
        _field("score", pa.int64(), "Null if unknown."),
        _field("title", _TEXT, "A post's title."),
        _field("text", _TEXT, "Markdown, with the archive's escapes undone."),
        _field(
            "removed", pa.bool_(), "Deleted or removed, even if only later. Title and text are then null."
        ),
    ]
)
WANTED = pa.schema(
    [
        _field("id", _TEXT, "A record to look for in other dumps."),
        _field("reply_month", _TEXT, "The month of the reply that needs it."),
    ]
)
MALFORMED = pa.schema(
    [
        _field("line", pa.int64(), "Counted from 1."),
        _field("offset", pa.int64(), "Where the line starts in the decompressed bytes."),
        _field("size", pa.int64(), "In bytes."),
        _field("reason", _TEXT, "What is wrong with it."),
    ]
)

_PAIR = [
    _field("reply_id", _TEXT, "The FTFY comment, with `t1_`. Unique, and stable across versions."),
    _field("parent_id", _TEXT, "The comment (`t1_`) or post (`t3_`) that it answers."),
    _field("thread_id", _TEXT, "The post that both stand under."),
    _field("subreddit", _TEXT, "As the dump spells it."),
    _field("created_utc", pa.int64(), "When the reply was written, in seconds since 1970."),
    _field("score", pa.int64(), "The reply's score when it was archived. Null if unknown."),
    _field("reply_text", _TEXT, "The reply's Markdown. Null if it or its parent was deleted."),
    _field("parent_text", _TEXT, "The parent's Markdown; a post's title comes first. Null if not found."),
    _field("original", _TEXT, "The parent's sentence or sentences that the reply rewrites, as plain text."),
    _field("edited", _TEXT, "The rewrite, as plain text. It may be a fragment."),
    _field("contrast_probability", pa.float64(), "The classifier's score, on every aligned pair."),
    _field("dropped", _TEXT, "Null, or why the pair is not in `ftfy`."),
]
_ALIGNMENT = [
    _field("rewritten", _TEXT, "`original` with the rewrite put in: a whole sentence even for a fragment."),
    _field("original_tokens", _TOKENS, "spaCy's tokens of `original`."),
    _field("edited_tokens", _TOKENS, "The same of `edited`."),
    _field("rewritten_tokens", _TOKENS, "The same of `rewritten`."),
    _field("alignment", _list(_list(pa.int32())), "[original index, edited index] of each copied token."),
    _field("copy_labels", _list(pa.int8()), "For each original token, 1 if the rewrite copies it."),
    _field(
        "edits", _TOKENS, "Original tokens, `DELETE-N` and new tokens. Applied, they give `edited_tokens`."
    ),
]
_RELEASED = [
    _field("split", _TEXT, "`train`, `validation` or `test`. Null if dropped."),
    _field("category_1", _TEXT, "The subreddit's broadest category, if `release.categories` has it."),
    _field("category_2", _TEXT, "Its second level."),
    _field("category_3", _TEXT, "Its third and narrowest level."),
]
FINGERPRINTS = [
    _field(f"{side}_hash", pa.uint64(), f"Of the words of `{side}`, whatever their case and punctuation.")
    for side in ("original", "rewritten")
]

ANNOTATED = pa.schema(_PAIR + _ALIGNMENT + FINGERPRINTS)
FTFY_ALL = pa.schema(_PAIR + _RELEASED)
FTFY = pa.schema(_PAIR + _RELEASED + _ALIGNMENT)
DATASETS = {"ftfy": FTFY, "ftfy_all": FTFY_ALL}
