"""FTFY's part in a release."""

import numpy as np
import pyarrow as pa

from rebut_pipelines.ftfy import annotate
from rebut_pipelines.ftfy.categories import read_categories
from rebut_pipelines.ftfy.selection import FATES, select
from rebut_pipelines.ftfy.shards import WriteFtfyMonth
from rebut_pipelines.release.corpus import Plan, Recipe, Selection, by_month, read_annotations
from rebut_pipelines.release.splits import newest_month
from rebut_schemas import layout
from rebut_schemas.keys import key_of
from rebut_schemas.manifests import Annotations, Extraction
from rebut_schemas.settings import ReleaseSettings
from rebut_schemas.store import Store


class FtfyCorpus:
    name = "ftfy"

    def __init__(self, store: Store, extraction: Extraction, settings: ReleaseSettings) -> None:
        self._store, self._extraction = store, extraction
        found = read_annotations(store, layout.ANNOTATIONS, Annotations, extraction, annotate.LOGIC_VERSION)
        self._annotations, self.classifier = found, found.classifier
        self._categories = read_categories(settings.categories) if settings.categories else {}
        self._threshold = self.classifier.threshold if settings.threshold is None else settings.threshold
        self._settings = settings.model_copy(update={"threshold": self._threshold})

    def recipe(self) -> Recipe:
        settings = self._settings.model_dump(mode="json")
        return Recipe(
            logic={"annotate": self._annotations.logic_version},
            settings={"annotate": self._annotations.settings, "release": settings},
            resources={"categories": key_of(self._categories)} if self._categories else {},
            deciding=[settings | {"categories": None}, self.classifier.version],
        )

    def plan(self) -> Plan:
        months = self._annotations.months
        if not months:
            return Plan(FATES, Selection(np.zeros(0, np.int8), None), [])
        indexes = [self._store.read_table(month.index) for month in months]
        newest = newest_month(self._extraction, (month.month for month in months))
        selection = select(pa.concat_tables(indexes), self._threshold, newest, self._settings)
        tasks = [
            WriteFtfyMonth(self.name, month, FATES, fates, self._categories)
            for month, fates in zip(months, by_month(selection.fates, indexes), strict=True)
        ]
        return Plan(FATES, selection, tasks)
