"""Section 4.3: ranking and filtering passages by the statement alone."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from typing import Protocol

from rebut_models.retrieval.chunks import Chunk
from rebut_models.retrieval.stance import Mention, Targets
from rebut_models.retrieval.words import Lemmas, Words, content_bigrams, content_lemmas


class Hit(Protocol):
    """A passage, as an index gives it."""

    @property
    def id(self) -> str: ...
    @property
    def source(self) -> str: ...
    @property
    def title(self) -> str | None: ...
    @property
    def url(self) -> str | None: ...
    @property
    def text(self) -> str: ...


@dataclass(frozen=True)
class Statement:
    """All that retrieval knows of a statement."""

    text: str
    words: Words
    claim: str
    """Its first sentence: a post's title."""
    claim_words: frozenset[str]
    signature: frozenset[str]
    topic_words: frozenset[str]
    """The signature, expanded."""
    keyphrases: list[Chunk]
    targets: Targets
    stance: float


@dataclass(frozen=True)
class Candidate:
    hit: Hit
    words: Words
    content: set[str]
    mentions: list[Mention]
    stance: float


def is_on_topic(content: Set[str], statement: Statement) -> bool:
    """Whether a passage has a signature word of the claim, and a second word of the claim or signature.

    Not in the paper, whose index has good hits for any query. A smaller one gives what it has.
    """
    subject = statement.signature & statement.claim_words or statement.signature
    topic = statement.signature | statement.claim_words
    return not subject.isdisjoint(content) and len(topic & content) >= min(2, len(topic))


def rank_by_statement(
    candidates: Sequence[Candidate], statement: Statement, chunks_of: Callable[[str], Iterable[Chunk]]
) -> Iterator[Candidate]:
    """By the words in shared keyphrases, then by signature words, bigrams and unigrams covered.

    Only a phrase that a passage mentions can be one of its keyphrases. So passages queue by that upper
    bound, and one is tagged only when it comes to the front.
    """
    bigrams, unigrams = content_bigrams(statement.words), content_lemmas(statement.words)
    queue = []
    for at, candidate in enumerate(candidates):
        coverage = (
            -len(statement.signature & candidate.content),
            -len(bigrams & content_bigrams(candidate.words)),
            -len(unigrams & candidate.content),
        )
        queue.append((-_count_words(_mentioned(candidate)), coverage, at, False))
    heapq.heapify(queue)
    while queue:
        _, coverage, at, is_exact = heapq.heappop(queue)
        candidate = candidates[at]
        if is_exact:
            yield candidate
        else:
            shared = _mentioned(candidate) & {chunk.lemmas for chunk in chunks_of(candidate.hit.text)}
            heapq.heappush(queue, (-_count_words(shared), coverage, at, True))


def _mentioned(candidate: Candidate) -> set[Lemmas]:
    return {mention.target for mention in candidate.mentions}


def _count_words(phrases: Iterable[Lemmas]) -> int:
    return sum(map(len, phrases))


def keep_diverse(ranked: Iterable[Candidate], max_overlap: float) -> Iterator[Candidate]:
    """Drop a passage when one kept before it has too many of its content words."""
    kept: list[set[str]] = []
    for candidate in ranked:
        if all(len(candidate.content & better) <= max_overlap * len(candidate.content) for better in kept):
            kept.append(candidate.content)
            yield candidate


def keep_stance(candidates: Iterable[Candidate], side: float, threshold: float) -> list[Candidate]:
    """Those whose stance has the sign of `side`, and a magnitude above the threshold."""
    return [found for found in candidates if found.stance * side > 0 and abs(found.stance) > threshold]
