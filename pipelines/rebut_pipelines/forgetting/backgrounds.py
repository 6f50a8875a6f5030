"""Taking forgotten text out of a background's word counts, which may list a word that only it used."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa

from rebut_models.cmv.signatures import Background
from rebut_models.text.lemmas import lemma
from rebut_models.text.tokens import tokenize
from rebut_pipelines.cmv import fitting
from rebut_pipelines.cmv.background import Backgrounds, load_backgrounds
from rebut_pipelines.cmv.rows import paragraphs_of, statement_of
from rebut_pipelines.extract import parts
from rebut_pipelines.forgetting.tracing import Copy
from rebut_schemas import layout
from rebut_schemas.manifests import FittedBackground
from rebut_schemas.store import Store


@dataclass(frozen=True)
class Counted:
    """A post's statement or a root reply's paragraphs, as a background would have counted them."""

    id: str
    texts: list[str]
    posted: int
    """When its thread was."""
    dumps: Set[str]

    @cached_property
    def lemmas(self) -> Counter[str]:
        return Counter(lemma(token) for text in self.texts for token in tokenize(text))


def counted_records(copies: list[Copy], ids: Set[str]) -> Iterator[Counted]:
    copies = [copy for copy in copies if copy.table == parts.CMV and not copy.is_deep]
    posts = {c.record["id"]: c.record for c in copies if c.record["title"] is not None}
    for copy in (copy for copy in copies if copy.record["id"] in ids and not copy.record["removed"]):
        record = copy.record
        post = posts.get(record["parent_id"]) if record["parent_id"] else record
        if post and (statement := statement_of(post)):
            texts = [statement.text]
            if post is not record:
                texts = [
                    p.text for _, _, p, dropped in paragraphs_of(post, statement, [record]) if not dropped
                ]
            yield Counted(record["id"], texts, post["created_utc"], copy.dumps)


def counted_rows(rows: pa.Table, gone: Set[str], dumps: Set[str]) -> Iterator[Counted]:
    """The same from rows of `cmv_all`, for a release whose raw rows are no longer in the store."""
    texts: defaultdict[tuple[str, int], list[str]] = defaultdict(list)
    for row in rows.to_pylist():
        if (posted := row["thread_created_utc"]) is not None:
            texts[row["reply_id"], posted].append(row["argument"] or "")
            if row["thread_id"] in gone:
                texts[row["thread_id"], posted] = [row["statement"] or ""]
    return (Counted(name, found, posted, dumps) for (name, posted), found in texts.items())


def read_frozen(store: Store) -> FittedBackground | None:
    return store.read(fitting.FROZEN, FittedBackground) if store.exists(fitting.FROZEN) else None


def less(
    store: Store,
    version: str,
    texts: Iterable[Counted],
    dumps: Set[str],
    until: float,
    *,
    frozen: bool = False,
    replaced: bool = False,
) -> Backgrounds | None:
    """A background, fitted on those dumps' threads up to then, less these texts. None if it has none.

    With `replaced`, some of those dumps are gone, and a text from another edition may have been in them.
    """
    texts = [t for t in texts if t.posted <= until and (replaced or not dumps.isdisjoint(t.dumps))]
    if not texts:
        return None
    folder = fitting.FOLDER if frozen else layout.BACKGROUNDS
    before = load_backgrounds(store, folder, version, Background.threshold)
    counted: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for text in texts:
        side = before.statements if text.id.startswith("t3_") else before.arguments
        if not dumps.isdisjoint(text.dumps) or _gives_away(side, text.lemmas):
            counted[text.id] |= text.lemmas  # one record, however many dumps have it
    posts, replies = Counter[str](), Counter[str]()
    for name, lemmas in counted.items():
        (posts if name.startswith("t3_") else replies).update(lemmas)
    after = Backgrounds(_subtract(before.statements, posts), _subtract(before.arguments, replies))
    return None if after == before else after


def _gives_away(background: Background, lemmas: Counter[str]) -> bool:
    """Whether it lists a word that only this text would have used, and has room for the text's others."""
    if not any(background.counts.get(word) == count for word, count in lemmas.items()):
        return False
    listed = Counter(background.counts)
    return (lemmas - listed).total() <= background.total - listed.total()


def _subtract(background: Background, lemmas: Counter[str]) -> Background:
    counts = Counter(background.counts) - lemmas
    return Background(dict(counts), max(background.total - lemmas.total(), counts.total()))
