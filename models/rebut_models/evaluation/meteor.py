"""METEOR by NLTK. It is handed a stand-in for NLTK's WordNet reader, so it needs no download."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from nltk.stem.porter import PorterStemmer
from nltk.translate.meteor_score import single_meteor_score

from rebut_models.evaluation.resampling import Measure, mean
from rebut_models.resources.record import LocalResource
from rebut_models.resources.wordnet import WordNet
from rebut_models.text.tokens import tokenize


class Meteor:
    """Words match exactly, by stem and, given WordNet, as synonyms."""

    def __init__(self, wordnet: LocalResource | None = None) -> None:
        self._synonyms = _Synonyms(wordnet) if wordnet else _NoSynonyms()
        self._stemmer = PorterStemmer()
        self._stemmer.stem = lru_cache(maxsize=100_000)(self._stemmer.stem)  # most of the cost

    def __call__(self, outputs: Sequence[str], references: Sequence[str]) -> Measure:
        """The mean over the pairs, from 0 to 100."""
        return mean([100 * self._score(*pair) for pair in zip(outputs, references, strict=True)])

    def _score(self, output: str, reference: str) -> float:
        return float(
            single_meteor_score(
                tokenize(reference), tokenize(output), stemmer=self._stemmer, wordnet=self._synonyms
            )
        )


@dataclass(frozen=True)
class _Synonym:
    """A synset of one lemma, and that lemma, as far as NLTK's METEOR asks of either."""

    word: str

    def lemmas(self) -> list["_Synonym"]:
        return [self]

    def name(self) -> str:
        return self.word


class _NoSynonyms:
    def synsets(self, word: str) -> list[_Synonym]:
        return []


class _Synonyms(WordNet):
    def synsets(self, word: str) -> list[_Synonym]:
        """Of the word's commonest sense in each part of speech."""
        senses = ((part, offsets[word]) for part, offsets in self._senses.items() if word in offsets)
        try:
            return [_Synonym(other) for sense in senses for other in self._synset(*sense)[0]]
        except (KeyError, ValueError, IndexError) as error:
            raise self._damaged() from error
