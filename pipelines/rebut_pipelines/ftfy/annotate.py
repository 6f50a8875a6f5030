"""The annotate stage. A month is cut into slices, so that all workers share it and a rerun resumes."""

import logging
from dataclasses import dataclass

from rebut_models.contrast.classifier import Classifier
from rebut_pipelines.extract.summary import read_extraction
from rebut_pipelines.forgetting.rows import FTFY, as_ids
from rebut_pipelines.ftfy.join import joined
from rebut_pipelines.ftfy.rows import annotate_rows
from rebut_pipelines.ftfy.selection import INDEX_COLUMNS
from rebut_pipelines.jobs.lanes import Progress
from rebut_pipelines.jobs.runner import Runner
from rebut_pipelines.release.indexes import write_index
from rebut_schemas import layout
from rebut_schemas.forgetting import read_ledger
from rebut_schemas.keys import key_of
from rebut_schemas.manifests import AnnotatedMonth, Annotations, ClassifierInfo, RawMonth
from rebut_schemas.settings import AnnotateSettings
from rebut_schemas.store import Store, parquet_bytes

log = logging.getLogger("rebut")

LOGIC_VERSION = 1
"""Rises when the same raw rows and classifier would give other annotated rows."""

_SLICE_ROWS = 1000
_WORKER_MEMORY = 1 << 30
_PAIRS_A_SECOND = 100


def load_classifier(settings: AnnotateSettings) -> Classifier:
    return Classifier.load(settings.classifier, encoder=settings.encoder, word_vectors=settings.word_vectors)


@dataclass(frozen=True)
class AnnotateSlice:
    month: RawMonth
    start: int
    weight: float
    path: str
    classifier: Classifier

    def run(self, store: Store, progress: Progress) -> None:
        replies, parents = (
            table.slice(min(self.start, len(table)), _SLICE_ROWS).to_pylist()
            for table in joined(store, self.month)
        )
        rows = annotate_rows(replies, parents, self.month.unsearched, self.classifier)
        store.write_bytes(self.path, parquet_bytes(FTFY.blank(rows, as_ids(read_ledger(store).gone))))


def annotate(store: Store, settings: AnnotateSettings, runner: Runner) -> Annotations:
    """The caller holds the store's lock."""
    extraction, classifier = read_extraction(store), load_classifier(settings)
    written = store.files(layout.ANNOTATED_FTFY)
    months, tasks = [], []
    for raw in extraction.months:
        key = key_of(LOGIC_VERSION, raw.key, classifier.version)
        folder = f"{layout.ANNOTATED_FTFY}/{raw.month}-{key}"
        rows = sum(part.rows for part in raw.replies)  # an upper bound, where dumps overlap
        slices = [
            AnnotateSlice(
                raw, start, min(_SLICE_ROWS, rows - start), f"{folder}-{start:08}.parquet", classifier
            )
            for start in range(0, rows, _SLICE_ROWS)
        ]
        files = [task.path for task in slices]
        months.append(AnnotatedMonth(month=raw.month, key=key, files=files, index=f"{folder}-index.parquet"))
        tasks += [task for task in slices if task.path not in written]
    if tasks:
        replies = sum(task.weight for task in tasks)
        log.info("annotate: %s replies", f"{replies:,}")
        classifier.fetch()
        runner.run(store, "annotate", tasks, memory=_WORKER_MEMORY, seconds=replies / _PAIRS_A_SECOND)
    for month in months:
        if month.index not in written:
            write_index(store, month, INDEX_COLUMNS)

    annotations = Annotations(
        extracted=extraction.key,
        logic_version=LOGIC_VERSION,
        settings=settings.model_dump(mode="json"),
        classifier=ClassifierInfo(
            version=classifier.version, threshold=classifier.threshold, resources=classifier.resources
        ),
        months=months,
    )
    store.update(layout.ANNOTATIONS, annotations)
    store.keep_only(layout.ANNOTATED_FTFY, {path for month in months for path in (*month.files, month.index)})
    return annotations
