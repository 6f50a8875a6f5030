"""The annotate stage for ChangeMyView: sort out the months, trace the deltas, then label the paragraphs."""

import logging
from collections import defaultdict
from dataclasses import dataclass

import pyarrow as pa

from rebut_models.cmv.offensive import OffensiveWords
from rebut_models.cmv.politics import PoliticsClassifier
from rebut_pipelines.cmv import fitting
from rebut_pipelines.cmv.background import background_path, load_backgrounds
from rebut_pipelines.cmv.deltas import TraceDeltas, plan_deltas
from rebut_pipelines.cmv.months import MonthSummary, plan_months
from rebut_pipelines.cmv.rows import Annotator
from rebut_pipelines.cmv.selection import INDEX_COLUMNS
from rebut_pipelines.cmv.threads import Slice, read_threads
from rebut_pipelines.extract.summary import read_extraction
from rebut_pipelines.forgetting.rows import CMV, as_ids
from rebut_pipelines.jobs.lanes import Progress
from rebut_pipelines.jobs.runner import Runner
from rebut_pipelines.release.indexes import write_index
from rebut_schemas import layout
from rebut_schemas.cmv import ANNOTATE_SETTINGS, CMV_ANNOTATED, CmvSettings
from rebut_schemas.forgetting import read_ledger
from rebut_schemas.keys import key_of
from rebut_schemas.manifests import AnnotatedMonth, ClassifierInfo, CmvAnnotations
from rebut_schemas.settings import ReleaseSettings
from rebut_schemas.store import Store, parquet_bytes

log = logging.getLogger("rebut")

LOGIC_VERSION = 1
"""Rises when the same raw rows, background and filters would give other annotated rows or deltas."""

_WORKER_MEMORY = 1 << 30
_ROWS_A_SECOND = 100_000
_REPLIES_A_SECOND = 200


@dataclass(frozen=True)
class AnnotateReplies:
    replies: Slice
    path: str
    background: str
    politics: PoliticsClassifier
    offensive: OffensiveWords
    settings: CmvSettings

    @property
    def weight(self) -> float:
        return self.replies.size

    def run(self, store: Store, progress: Progress) -> None:
        fitted = load_backgrounds(store, fitting.FOLDER, self.background, self.settings.signature_threshold)
        annotator = Annotator(
            fitted.statements, fitted.arguments, self.politics, self.offensive, self.settings
        )
        rows = [row for post, replies in self.replies.read(store) for row in annotator.rows(post, replies)]
        table = CMV.blank(pa.Table.from_pylist(rows, CMV_ANNOTATED), as_ids(read_ledger(store).gone))
        store.write_bytes(self.path, parquet_bytes(table))


def annotate(
    store: Store,
    settings: CmvSettings,
    dates: ReleaseSettings,
    runner: Runner,
    refresh_background: bool = False,
) -> CmvAnnotations:
    """The caller holds the store's lock. `dates` tell which threads the background may be fitted on."""
    extraction, written = read_extraction(store), store.files(layout.ANNOTATED_CMV)
    politics, offensive = PoliticsClassifier.load(), OffensiveWords.load(settings.offensive_words)

    sorting = plan_months(extraction)
    unsorted = [task for task in sorting if not all(path in written for path in task.month.files)]
    seconds = sum(task.weight for task in unsorted) / _ROWS_A_SECOND
    runner.run(store, "threads", unsorted, memory=_WORKER_MEMORY, seconds=seconds)
    raw = [task.month for task in sorting]
    threads = read_threads(store, raw)
    background = fitting.current_background(
        store, extraction, sorting, threads, dates, refresh_background, runner
    )

    rules = settings.model_dump(include=ANNOTATE_SETTINGS) | {"offensive_words": offensive.version}
    shared = key_of(LOGIC_VERSION, background.fitted_version, politics.version, rules)
    labelling = [
        AnnotateReplies(part, _slice_path(part, shared), background.version, politics, offensive, settings)
        for part in threads.slices()
    ]
    tracing = list(plan_deltas(threads))
    tasks: list[TraceDeltas | AnnotateReplies] = [*tracing, *labelling]
    _run(store, [task for task in tasks if task.path not in written], runner)
    months = _by_thread_month(labelling)
    for month in months:
        if month.index not in written:
            write_index(store, month, INDEX_COLUMNS)

    annotations = CmvAnnotations(
        extracted=extraction.key,
        logic_version=LOGIC_VERSION,
        settings=settings.model_dump(mode="json", include=ANNOTATE_SETTINGS),
        politics=ClassifierInfo(version=politics.version, threshold=politics.threshold, resources={}),
        offensive_words=offensive.version,
        background=background,
        training_end=fitting.end_of_training(threads, extraction, ReleaseSettings()),
        months=months,
        deltas=[task.path for task in tracing],
        scored_too_early=[m.name for m in raw if store.read(m.summary, MonthSummary).scored_too_early],
    )
    store.update(layout.CMV_ANNOTATIONS, annotations)
    needed = {fitting.FROZEN, background_path(fitting.FOLDER, background.version), *annotations.deltas}
    needed |= {path for month in raw for path in month.files}
    store.keep_only(layout.ANNOTATED_CMV, needed | {path for m in months for path in (*m.files, m.index)})
    return annotations


def _run(store: Store, tasks: list[TraceDeltas | AnnotateReplies], runner: Runner) -> None:
    if replies := sum(task.weight for task in tasks if isinstance(task, AnnotateReplies)):
        log.info("annotate: %s ChangeMyView root replies", f"{replies:,}")
    runner.run(store, "annotate", tasks, memory=_WORKER_MEMORY, seconds=replies / _REPLIES_A_SECOND)


def _slice_path(part: Slice, shared: str) -> str:
    return f"{layout.ANNOTATED_CMV}/rows/{part.thread_month}-{key_of(shared, part.key)}.parquet"


def _by_thread_month(tasks: list[AnnotateReplies]) -> list[AnnotatedMonth]:
    files = defaultdict(list)
    for task in tasks:
        files[task.replies.thread_month].append(task.path)
    return [
        AnnotatedMonth(
            month=month,
            key=key_of(paths),
            files=paths,
            index=f"{layout.ANNOTATED_CMV}/rows/{month}-{key_of(paths)}-index.parquet",
        )
        for month, paths in sorted(files.items())
    ]
