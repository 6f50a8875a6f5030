"""The release stage: select, write the months that changed, then publish the manifest and move `latest`."""

import logging
from datetime import UTC, datetime
from importlib import metadata

import numpy as np
import pyarrow as pa

from rebut_pipelines.extract.summary import read_extraction
from rebut_pipelines.ftfy import annotate
from rebut_pipelines.ftfy.categories import Categories, read_categories
from rebut_pipelines.ftfy.selection import FATES, Selection, select
from rebut_pipelines.ftfy.shards import WriteMonth
from rebut_pipelines.jobs.runner import Runner
from rebut_pipelines.release.reading import all_releases, latest_version, read_release
from rebut_pipelines.release.shards import ShardList
from rebut_schemas import layout
from rebut_schemas.errors import StoreError
from rebut_schemas.keys import key_of
from rebut_schemas.manifests import Annotations, Dataset, Extraction, Release
from rebut_schemas.settings import ReleaseSettings
from rebut_schemas.store import Store
from rebut_schemas.tables import SCHEMA_VERSION, SPLITS

log = logging.getLogger("rebut")

LOGIC_VERSION = 1
"""Rises when the same annotated rows and settings would give another release."""

_LIBRARIES = ("markdown-it-py", "onnxruntime", "pyarrow", "rapidfuzz", "spacy")
_WORKER_MEMORY = 1 << 30
_ROWS_A_SECOND = 30_000


def release(store: Store, settings: ReleaseSettings, runner: Runner) -> Release:
    """The caller holds the store's lock."""
    extraction = read_extraction(store)
    annotations = _current_annotations(store, extraction)
    categories = read_categories(settings.categories) if settings.categories else {}
    threshold = annotations.classifier.threshold if settings.threshold is None else settings.threshold
    settings = settings.model_copy(update={"threshold": threshold})
    logic = {
        "extract": extraction.logic_version,
        "annotate": annotations.logic_version,
        "release": LOGIC_VERSION,
    }
    # What a path holds counts, and never the path itself.
    deciding = settings.model_dump(mode="json") | {"categories": key_of(categories) if categories else None}
    version = key_of(SCHEMA_VERSION, logic, extraction.key, annotations.classifier.version, deciding)

    if store.exists(layout.release(version)):
        published = read_release(store, version)
    else:
        datasets = _write_ftfy(store, extraction, annotations, threshold, settings, categories, runner)
        published = Release(
            version=version,
            published=datetime.now(UTC),
            schema_version=SCHEMA_VERSION,
            code_version=metadata.version("rebut"),
            logic_versions=logic,
            libraries={name: metadata.version(name) for name in _LIBRARIES},
            settings={"annotate": annotations.settings, "release": settings.model_dump(mode="json")},
            resources={"categories": deciding["categories"]} if categories else {},
            classifier=annotations.classifier,
            inputs=extraction.inputs,
            notes=extraction.notes + _notes("ftfy", datasets["ftfy"]),
            datasets=datasets,
        )
        store.write(layout.release(version), published)
    if latest_version(store) != version:
        store.write_bytes(layout.LATEST, f"{version}\n".encode())
    _delete_unpublished_shards(store)
    return published


def _current_annotations(store: Store, extraction: Extraction) -> Annotations:
    if store.exists(layout.ANNOTATIONS):
        annotations = store.read(layout.ANNOTATIONS, Annotations)
        if (annotations.extracted, annotations.logic_version) == (extraction.key, annotate.LOGIC_VERSION):
            return annotations
    raise StoreError(f"{store.location} has rows that are not annotated yet; run `rebut annotate` first")


def _write_ftfy(
    store: Store,
    extraction: Extraction,
    annotations: Annotations,
    threshold: float,
    settings: ReleaseSettings,
    categories: Categories,
    runner: Runner,
) -> dict[str, Dataset]:
    indexes = [store.read_table(month.index) for month in annotations.months]
    selection = Selection(np.zeros(0, np.int8), None)
    if indexes:
        dumped = {month for dump in extraction.inputs for month in dump.months}
        months = [month.month for month in annotations.months]
        selection = select(pa.concat_tables(indexes), threshold, max(dumped & {*months} or months), settings)
    by_month = np.split(selection.fates, np.cumsum([len(index) for index in indexes], dtype=int))
    shared = key_of(LOGIC_VERSION, SCHEMA_VERSION, categories)
    tasks = [
        WriteMonth(month, fates.tobytes(), categories, key_of(shared, month.key, fates.tobytes().hex()))
        for month, fates in zip(annotations.months, by_month, strict=False)
    ]
    shards = _write_months(store, tasks, runner)
    counts = dict(zip(FATES, np.bincount(selection.fates, minlength=len(FATES)).tolist(), strict=True))
    splits = {split: counts.pop(split) for split in SPLITS}
    return {
        "ftfy": Dataset(
            rows=sum(splits.values()),
            splits=splits,
            dates=selection.dates,
            shards=[shard for month in shards for shard in month.datasets["ftfy"]],
        ),
        "ftfy_all": Dataset(
            rows=len(selection.fates),
            dropped={reason: count for reason, count in counts.items() if count},
            shards=[shard for month in shards for shard in month.datasets["ftfy_all"]],
        ),
    }


def _write_months(store: Store, tasks: list[WriteMonth], runner: Runner) -> list[ShardList]:
    present = store.files(layout.SHARD_LISTS).keys() | store.files(layout.SHARDS).keys()

    def is_written(task: WriteMonth) -> bool:
        lists = store.read(task.path, ShardList).datasets.values() if task.path in present else None
        return lists is not None and all(f"{layout.RELEASES}/{s.path}" in present for x in lists for s in x)

    due = [task for task in tasks if not is_written(task)]
    rows = sum(task.weight for task in due)
    log.info("release: writing %d of %d months", len(due), len(tasks))
    runner.run(store, "release", due, memory=_WORKER_MEMORY, seconds=rows / _ROWS_A_SECOND)
    store.keep_only(layout.SHARD_LISTS, {task.path for task in tasks})
    return [store.read(task.path, ShardList) for task in tasks]


def _notes(name: str, dataset: Dataset) -> list[str]:
    if not dataset.rows:
        return [f"{name} is empty: no pair was kept."]
    notes = []
    if dataset.dates and dataset.dates.rule == "proportional":
        notes.append(
            f"{name} has too little history to hold out the newest month, so it is split by date in "
            "proportion, about 80/10/10. Pin the dates with release.validation_start and release.test_start."
        )
    return notes + [
        f"{name} has an empty {split} split." for split, rows in dataset.splits.items() if not rows
    ]


def _delete_unpublished_shards(store: Store) -> None:
    datasets = [dataset for published in all_releases(store) for dataset in published.datasets.values()]
    store.keep_only(
        layout.SHARDS, {f"{layout.RELEASES}/{s.path}" for dataset in datasets for s in dataset.shards}
    )
