"""The language resources of retrieval, as the settings name them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from rebut_models.resources import opinions, wordnet
from rebut_models.resources.installed import NLTK, fetch_nltk_corpus
from rebut_models.resources.record import LocalResource
from rebut_models.resources.tagger import Tagger, load_tagger, locate_tagger
from rebut_schemas.retrieval import RetrieveSettings


@dataclass(frozen=True)
class Language:
    tagger: Tagger
    opinion_words: Mapping[str, int]
    wordnet: wordnet.WordNet | None


@dataclass(frozen=True)
class Resources:
    """The files of each, found and hashed but not loaded."""

    tagger: LocalResource
    opinion_words: LocalResource
    wordnet: LocalResource | None

    @classmethod
    def locate(cls, settings: RetrieveSettings) -> Self:
        return cls(
            locate_tagger(settings.tagger),
            opinions.locate_opinion_words(settings.opinion_words),
            wordnet.locate_wordnet(settings.wordnet) if settings.wordnet else None,
        )

    @property
    def hashes(self) -> dict[str, str | None]:
        return {setting: found and found.record.sha256 for setting, found in vars(self).items()}

    @property
    def sources(self) -> dict[str, str | None]:
        """Settings that find the same files from any working folder."""
        return {setting: found and found.record.source for setting, found in vars(self).items()}

    def load(self) -> Language:
        return Language(
            load_tagger(self.tagger),
            opinions.load_opinion_words(self.opinion_words),
            wordnet.WordNet(self.wordnet) if self.wordnet else None,
        )


def fetch_resources(settings: RetrieveSettings) -> dict[str, str]:
    """Download what is missing and can be downloaded. Gives each resource's hash by its name."""
    if settings.opinion_words == NLTK:
        fetch_nltk_corpus(opinions.NLTK_CORPUS)
    if settings.wordnet == NLTK:
        fetch_nltk_corpus(wordnet.NLTK_CORPUS)
    hashes = Resources.locate(settings).hashes
    return {f"retrieve.{setting}": sha256 for setting, sha256 in hashes.items() if sha256}
