"""ChangeMyView's part in a release."""

import numpy as np
import pyarrow as pa

from rebut_pipelines.cmv import annotate, fitting
from rebut_pipelines.cmv.background import background_path
from rebut_pipelines.cmv.deltas import DELTAS
from rebut_pipelines.cmv.selection import FATES, apply_filters, givers_of, select
from rebut_pipelines.cmv.shards import WriteCmvMonth
from rebut_pipelines.jobs.runner import Runner
from rebut_pipelines.release.corpus import Plan, Recipe, Selection, by_month, read_annotations
from rebut_pipelines.release.splits import midnight, newest_month
from rebut_schemas import layout
from rebut_schemas.cmv import CmvSettings
from rebut_schemas.manifests import CmvAnnotations, Extraction
from rebut_schemas.months import month_of
from rebut_schemas.settings import Settings
from rebut_schemas.store import Store

_OUTGROWN = 5


class CmvCorpus:
    name = "cmv"

    def __init__(self, store: Store, extraction: Extraction, settings: Settings, runner: Runner) -> None:
        self._store, self._extraction, self._dates = store, extraction, settings.release
        found = read_annotations(
            store, layout.CMV_ANNOTATIONS, CmvAnnotations, extraction, annotate.LOGIC_VERSION
        )
        start, newest = settings.release.validation_start, found.background.newest_post
        end = midnight(start).timestamp() if start else found.training_end
        if newest is not None and newest >= end:
            # These dates hold out posts that the background has seen.
            found = annotate.annotate(store, CmvSettings(**found.settings), settings.release, runner)
        self._annotations, self.background = found, found.background
        given = settings.cmv.politics_threshold
        threshold = {"politics_threshold": found.politics.threshold if given is None else given}
        self._settings = CmvSettings(**settings.cmv.model_dump() | found.settings | threshold)

    def recipe(self) -> Recipe:
        found, settings = self._annotations, self._settings.model_dump(mode="json")
        return Recipe(
            logic={"annotate_cmv": found.logic_version},
            settings={"cmv": settings},
            resources={
                "politics": found.politics.version,
                "offensive_words": found.offensive_words,
                "background": found.background.version,
            },
            deciding=[
                settings | {"offensive_words": None},
                found.background.newest_post,
                found.background.posts,
            ],
        )

    def plan(self) -> Plan:
        store, found = self._store, self._annotations
        served = background_path(layout.BACKGROUNDS, found.background.version)
        if not store.exists(served):
            store.write_bytes(
                served, store.read_bytes(background_path(fitting.FOLDER, found.background.version))
            )
        if not found.months:
            return Plan(FATES, Selection(np.zeros(0, np.int8), None), [])
        indexes = [store.read_table(month.index) for month in found.months]
        index = pa.concat_tables(indexes)
        deltas = pa.concat_tables([DELTAS.empty_table(), *map(store.read_table, found.deltas)])
        givers = givers_of(index, deltas)
        posted = index["thread_created_utc"].unique().drop_null().to_pylist()
        newest = newest_month(self._extraction, map(month_of, posted))
        fates = apply_filters(index, givers, self._settings)
        selection = select(index, fates, newest, found.background.newest_post, self._dates)
        months = zip(found.months, by_month(selection.fates, indexes), by_month(givers, indexes), strict=True)
        tasks = [WriteCmvMonth(self.name, month, FATES, fates, won) for month, fates, won in months]
        return Plan(FATES, selection, tasks, self._notes(deltas, len(posted)))

    def _notes(self, deltas: pa.Table, threads: int) -> list[str]:
        background, notes = self._annotations.background, []
        if early := self._annotations.scored_too_early:
            notes.append(
                f"Nearly all ChangeMyView scores of {', '.join(early)} are 1: they were captured too early "
                "to tell good replies from bad. A later edition of the dump may have better ones."
            )
        if untraced := deltas["reply_hash"].null_count:
            notes.append(
                f"{untraced:,} of {len(deltas):,} deltas lead to no root reply, because a comment on the way "
                "is in no dump."
            )
        if fitting.is_provisional(background):
            notes.append(
                f"cmv has only {background.posts:,} training posts and {background.replies:,} replies to fit "
                "topic signatures on, so many words pass as one. They are fitted again as dumps are added."
            )
        elif threads > _OUTGROWN * background.posts:
            notes.append(
                f"cmv has {threads:,} threads, and its topic signatures' background was frozen at "
                f"{background.posts:,}. `rebut build --refresh-background` fits it again."
            )
        return notes
