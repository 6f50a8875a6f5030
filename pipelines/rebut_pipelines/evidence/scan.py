"""The one pass over a file. It leaves the articles in parts, which all workers can then share."""

from collections import Counter
from dataclasses import dataclass

import pyarrow as pa

from rebut_pipelines.dumps.sources import open_source
from rebut_pipelines.evidence.formats import Article, Malformed, read_articles
from rebut_pipelines.jobs.lanes import Progress
from rebut_schemas.evidence import ARTICLE, ARTICLES, SCANS, ArticleScan, DroppedArticle
from rebut_schemas.keys import key_of
from rebut_schemas.manifests import DumpFile
from rebut_schemas.store import Store

LOGIC_VERSION = 2
"""Rises when the same file would give other articles."""

PART_CHARACTERS = 16 << 20
_ROW_CHARACTERS = 200  # what an article costs in memory beyond its text


def scan_path(file: DumpFile) -> str:
    return f"{SCANS}/{key_of(LOGIC_VERSION, file)}.json"


@dataclass(frozen=True)
class ScanFile:
    file: DumpFile

    @property
    def weight(self) -> float:
        return self.file.size

    def run(self, store: Store, progress: Progress) -> None:
        parts: dict[str, int] = {}
        dropped: Counter[str] = Counter()
        articles: list[Article] = []
        size = 0

        def flush() -> None:
            table = pa.Table.from_pylist([article._asdict() for article in articles], ARTICLE)
            # With its place, so that two equal parts of one file are still two.
            table = table.replace_schema_metadata({"part": str(len(parts))})
            parts[store.add_parquet(ARTICLES, table)[0]] = size
            articles.clear()

        with open_source(self.file.location, progress.advance) as source:
            for record in read_articles(source):
                if isinstance(record, Malformed):
                    dropped[DroppedArticle.MALFORMED.value] += record.lines
                    progress.warn(f"{source.location}: {record.lines:,} malformed, set aside; {record.first}")
                elif isinstance(record, DroppedArticle):
                    dropped[record.value] += 1
                else:
                    articles.append(record)
                    size += len(record.body) + _ROW_CHARACTERS
                if size >= PART_CHARACTERS:
                    flush()
                    size = 0
            if articles:
                flush()
            sha256 = source.sha256()
        store.write(scan_path(self.file), ArticleScan(sha256=sha256, parts=parts, dropped=dropped))
