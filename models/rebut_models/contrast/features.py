"""The two feature sets, each with the one resource that it needs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from rebut_models.contrast.paper_features import paper_features
from rebut_models.contrast.sentence_features import sentence_features
from rebut_models.ftfy.pair import Pair
from rebut_models.resources.encoder import SentenceEncoder, locate_encoder
from rebut_models.resources.record import LocalResource
from rebut_models.resources.vectors import WordVectors, locate_vectors

Features = dict[str, float | NDArray[np.float64]]
Extractor = Callable[[Sequence[Pair]], list[Features]]


@dataclass(frozen=True)
class FeatureSet:
    """`setting` names the resource, `locate` finds its files, and `load` reads them, once in a process."""

    setting: Literal["encoder", "word_vectors"]
    locate: Callable[[str], LocalResource]
    load: Callable[[LocalResource], Extractor]


@cache
def _load_sentence(resource: LocalResource) -> Extractor:
    encoder = SentenceEncoder(*resource.files)
    return lambda pairs: sentence_features(pairs, encoder)


@cache
def _load_paper(resource: LocalResource) -> Extractor:
    vectors = WordVectors(*resource.files)
    return lambda pairs: [paper_features(pair, vectors) for pair in pairs]


FEATURE_SETS = {
    "sentence": FeatureSet("encoder", locate_encoder, _load_sentence),
    "paper": FeatureSet("word_vectors", locate_vectors, _load_paper),
}


def sizes(features: Features) -> dict[str, int]:
    """How many columns each feature takes."""
    return {name: np.size(value) for name, value in features.items()}


def as_matrix(rows: Sequence[Features]) -> NDArray[np.float64]:
    """Shape (pairs, columns), with the columns in the features' order."""
    return np.array([np.hstack(list(row.values())) for row in rows], dtype=np.float64)
