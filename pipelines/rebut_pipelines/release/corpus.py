"""What a corpus gives the release stage, which publishes it as the datasets NAME and NAME_all."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rebut_pipelines.release.shards import WriteMonth
from rebut_schemas.errors import StoreError
from rebut_schemas.manifests import Annotations, CmvAnnotations, Extraction, SplitDates
from rebut_schemas.store import Store

A = TypeVar("A", Annotations, CmvAnnotations)


@dataclass(frozen=True)
class Recipe:
    """How its rows are made. The manifest has the first three; the version hashes all but `settings`."""

    logic: dict[str, int]
    settings: dict[str, Any]
    resources: dict[str, str]
    deciding: object
    """The settings again, less paths: what a path holds counts, and never the path itself."""


@dataclass(frozen=True)
class Selection:
    fates: NDArray[np.int8]
    """Each row ends in a split or is dropped for a reason. A fate is an index into its corpus's list."""
    dates: SplitDates | None


@dataclass(frozen=True)
class Plan:
    fate_names: list[str]
    selection: Selection
    months: Sequence[WriteMonth]
    notes: Sequence[str] = ()


class Corpus(Protocol):
    name: str

    def recipe(self) -> Recipe: ...

    def plan(self) -> Plan:
        """Called only for a version that is not published yet."""


def read_annotations(
    store: Store, path: str, model: type[A], extraction: Extraction, logic_version: int
) -> A:
    if store.exists(path):
        annotations = store.read(path, model)
        if (annotations.extracted, annotations.logic_version) == (extraction.key, logic_version):
            return annotations
    raise StoreError(f"{store.location} has rows that are not annotated yet; run `rebut annotate` first")


def by_month(values: NDArray[np.int8], indexes: list[pa.Table]) -> list[bytes]:
    """A value for each row of the corpus, cut up as the months' indexes are."""
    return [
        part.tobytes()
        for part in np.split(values, np.cumsum([len(index) for index in indexes[:-1]], dtype=int))
    ]
