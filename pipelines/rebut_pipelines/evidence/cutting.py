"""Cleaning a part's articles and cutting them into passages."""

import re
from dataclasses import dataclass

import pyarrow as pa

from rebut_models.evidence.passages import count_words, cut_passages, hash_title, hash_words, passage_id
from rebut_models.evidence.prose import prose_sentences
from rebut_models.evidence.wikitext import strip_wikitext
from rebut_pipelines.jobs.lanes import Progress
from rebut_schemas.evidence import DIGEST, PASSAGE, PASSAGES
from rebut_schemas.keys import key_of
from rebut_schemas.store import Store, parquet_bytes

LOGIC_VERSION = 2
"""Rises when the same articles would give other passages."""

_WIKIPEDIA_URL = re.compile(r"(?:https?://)?(?:[\w-]+\.)*wikipedia\.org/", re.IGNORECASE)


@dataclass(frozen=True)
class CutPart:
    articles: str
    weight: float
    min_article_words: int
    min_passage_words: int

    @property
    def key(self) -> str:
        return key_of(LOGIC_VERSION, self.articles, self.min_article_words, self.min_passage_words)

    @property
    def passages(self) -> str:
        return f"{PASSAGES}/{self.key}.parquet"

    @property
    def digest(self) -> str:
        """A row for each article. It is written last."""
        return f"{PASSAGES}/{self.key}-digest.parquet"

    def run(self, store: Store, progress: Progress) -> None:
        passages, digest = [], []
        for number, article in enumerate(store.read_table(self.articles).to_pylist()):
            title, url, body = article["title"], article["url"], article["body"]
            sentences = prose_sentences(strip_wikitext(body) if article["wikitext"] else body)
            whole = " ".join(sentences)
            long_enough = count_words(whole) >= self.min_article_words
            texts = dict.fromkeys(cut_passages(sentences, self.min_passage_words) if long_enough else [])
            passages += [
                {"id": passage_id(text), "article": number, "title": title, "url": url, "text": text}
                for text in texts
            ]
            digest.append(
                {
                    "words": hash_words(whole),
                    "title": hash_title(title) if title else 0,
                    "wikipedia": article["wikitext"] or bool(_WIKIPEDIA_URL.match(url or "")),
                    "passages": len(texts),
                }
            )
            progress.advance(len(body))
        store.write_bytes(self.passages, parquet_bytes(pa.Table.from_pylist(passages, PASSAGE)))
        store.write_bytes(self.digest, parquet_bytes(pa.Table.from_pylist(digest, DIGEST)))
