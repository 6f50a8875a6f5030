"""The generator's words: how they are counted, their first embeddings, and how they are spelt out."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import nn

from rebut_models.claims.lexicon import Lexicon
from rebut_models.claims.surface import readable
from rebut_models.resources.vectors import WordVectors, locate_vectors
from rebut_models.text.tokens import Token, locate_tokens
from rebut_models.training.vocabulary import RESERVED, Vocabulary
from rebut_schemas.arguments import ArgumentsSettings
from rebut_schemas.errors import SettingsError

# Words are in lower case, so no text can spell these.
MARKS = ("SENTENCE", "PASSAGE", "PHRASE")
SENTENCE, PASSAGE, PHRASE, FIRST_WORD = range(len(RESERVED), len(RESERVED) + len(MARKS) + 1)

# An argument copies from no source. No word matches this one, which only asks for capitals.
_NO_SOURCE = (Token("No source", 0),)


def first_tokens(text: str, most: int) -> list[str]:
    return [token.text for token in islice(locate_tokens(text), most)]


def distinct_texts(
    settings: ArgumentsSettings, batches: Iterable[pa.RecordBatch]
) -> Iterator[list[tuple[str, list[str]]]]:
    """For each batch, the column and tokens of each text not met before. A thread's rows share many."""
    limits = {
        "statement": settings.max_statement_tokens,
        "passages": settings.max_passage_tokens,
        "keyphrases": settings.max_passage_tokens,
        "argument": settings.max_argument_tokens,
    }
    seen: set[int] = set()
    for batch in batches:
        new = []
        for row in batch.to_pylist():
            for column, text in _texts(row):
                if (key := hash((column, text))) not in seen:
                    seen.add(key)
                    new.append((column, first_tokens(text, limits[column])))
        yield new


def _texts(row: dict[str, Any]) -> Iterator[tuple[str, str]]:
    yield "statement", row["statement"]
    yield "argument", " ".join(row["sentences"])
    yield from (("passages", passage["text"]) for passage in row["passages"])
    yield from (("keyphrases", phrase) for phrase in row["keyphrases"])


def build_lexicon(settings: ArgumentsSettings, batches: Iterable[pa.RecordBatch]) -> Lexicon:
    """The same for every comparison, so that their perplexities compare."""
    lowered: list[pa.Array] = []
    cased: list[pa.Array] = []
    for texts in distinct_texts(settings, batches):
        lists = pa.array([tokens for _, tokens in texts], pa.list_(pa.string()))
        lowered.append(pa.ListArray.from_arrays(lists.offsets, pc.utf8_lower(lists.values)))
        # Keyphrases have lost their case, and a sentence's first word says nothing of it.
        prose = (tokens for column, tokens in texts if column != "keyphrases")
        inner = [word for tokens in prose for before, word in pairwise(tokens) if before[-1] not in ".!?"]
        cased.append(pa.array([inner], lists.type))
    vocabulary = Vocabulary.build(lowered, max_size=settings.vocabulary_size, specials=MARKS)
    commonest = {form.lower(): form for form in reversed(Vocabulary.build(cased).tokens)}
    return Lexicon(vocabulary, {w: form for w, form in commonest.items() if w != form and w in vocabulary})


def spell(words: Sequence[str], lexicon: Lexicon) -> str:
    return readable(words, _NO_SOURCE, lexicon.spelling)


def resources(settings: ArgumentsSettings) -> dict[str, str]:
    """The hash of what is learnt from besides the data."""
    source = settings.word_vectors
    return {"word_vectors": locate_vectors(source).record.sha256} if source else {}


@torch.no_grad()
def start_from_vectors(embedding: nn.Embedding, vocabulary: Vocabulary, source: str) -> None:
    """A word that the vectors lack keeps its random start."""
    vectors = WordVectors(locate_vectors(source).files[0])
    if vectors.size != embedding.embedding_dim:
        raise SettingsError(
            f"the word vectors {source} have {vectors.size} dimensions; set arguments.embedding_size to that"
        )
    for id_, word in enumerate(vocabulary.tokens[FIRST_WORD:], FIRST_WORD):
        if word in vectors:
            embedding.weight[id_] = torch.from_numpy(vectors.average([word]))
