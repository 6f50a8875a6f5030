"""The task that retrieves: a run of a shard's rows in, their evidence out."""

from dataclasses import asdict, dataclass
from functools import lru_cache

import pyarrow as pa

from rebut_models.retrieval.keyphrases import selection_labels
from rebut_models.retrieval.language import Resources
from rebut_models.retrieval.retriever import Retriever
from rebut_pipelines.evidence.reading import open_index
from rebut_pipelines.jobs.lanes import Progress
from rebut_pipelines.retrieval.rows import Known, Row, evidence_key, read_pairs
from rebut_schemas.errors import ResourceError
from rebut_schemas.evidence import IndexManifest
from rebut_schemas.manifests import Shard
from rebut_schemas.retrieval import FOUND, ORACLE, SYSTEM, RetrieveSettings
from rebut_schemas.store import Store


@dataclass(frozen=True, eq=False)
class Method:
    """All that decides the evidence for a given text. `key` stands for the rest."""

    key: str
    index: IndexManifest
    settings: RetrieveSettings
    resources: dict[str, str | None]

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Method) and self.key == other.key


def load_retriever(
    store: Store, index: IndexManifest, settings: RetrieveSettings, expected: dict[str, str | None] | None
) -> Retriever:
    resources = Resources.locate(settings)
    for name, sha256 in (expected or {}).items():
        if resources.hashes[name] != sha256:
            raise ResourceError(
                f"retrieve.{name} ({getattr(settings, name)}) is not the one that the retrieval used; "
                "install that one on every machine, or run `rebut retrieve` again"
            )
    return Retriever(open_index(store, index), resources.load(), settings)


@lru_cache(maxsize=1)
def workers_retriever(store: Store, method: Method) -> Retriever:
    """One for all of a worker's tasks, so that a passage which many threads find is tagged once."""
    return load_retriever(store, method.index, method.settings, method.resources)


@dataclass(frozen=True)
class FindEvidence:
    method: Method
    known: Known
    shard: Shard
    start: int
    stop: int
    keys: frozenset[str]
    """Of the evidence that is missing."""

    @property
    def weight(self) -> float:
        return len(self.keys)

    def run(self, store: Store, progress: Progress) -> None:
        retriever, missing = workers_retriever(store, self.method), set(self.keys)
        read = lru_cache(maxsize=64)(retriever.read)
        found: dict[str, list[Row]] = {SYSTEM: [], ORACLE: []}
        for row in read_pairs(store, self.shard, self.start, self.stop):
            for dataset, rows in found.items():
                if (key := evidence_key(dataset, row)) not in missing:
                    continue
                statement = read(row["statement"], tuple(row["statement_signature"]))
                if dataset == SYSTEM:
                    rows.append({"key": key, **asdict(retriever.system(statement))})
                else:
                    evidence = retriever.oracle(statement, row["argument"], row["argument_signature"])
                    selected = selection_labels(row["sentences"], evidence.keyphrases)
                    rows.append({"key": key, **asdict(evidence), "selected": selected})
                missing.remove(key)
                progress.advance(1)
        for dataset, rows in found.items():
            if rows:
                store.add_parquet(self.known.folder(dataset), pa.Table.from_pylist(rows, FOUND[dataset]))


def plan_searches(
    store: Store, method: Method, known: Known, shards: list[Shard], size: int
) -> list[FindEvidence]:
    """Tasks for the month's missing evidence, of about `size` rows each."""
    have = known.keys(store, SYSTEM) | known.keys(store, ORACLE)
    tasks = []
    for shard in shards:
        start, keys = 0, set[str]()
        for stop, row in enumerate(read_pairs(store, shard), 1):
            keys |= {evidence_key(SYSTEM, row), evidence_key(ORACLE, row)} - have
            if keys and (len(keys) >= size or stop == shard.rows):
                tasks.append(FindEvidence(method, known, shard, start, stop, frozenset(keys)))
                have |= keys
                start, keys = stop, set()
    return tasks
