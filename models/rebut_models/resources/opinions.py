"""Opinion words: Hu and Liu's lexicon, which the paper uses, or VADER's."""

from pathlib import Path

from rebut_models.resources.installed import NLTK, nltk_corpus, package_file
from rebut_models.resources.record import LocalResource, describe
from rebut_models.text.files import read_text
from rebut_schemas.errors import ResourceError

VADER = "vader"
NLTK_CORPUS = "opinion_lexicon"
_FILES = ("positive-words.txt", "negative-words.txt")
_WEAKEST = 1.0  # on VADER's scale of -4 to 4; below it are words such as "number" and "share"


def locate_opinion_words(source: str) -> LocalResource:
    if source == VADER:
        return describe(VADER, [package_file("vaderSentiment", "vader_lexicon.txt")])
    folder = nltk_corpus(NLTK_CORPUS) if source == NLTK else Path(source).expanduser().resolve()
    if not all((folder / name).is_file() for name in _FILES):
        raise ResourceError(
            f"{folder} is not a folder with {' and '.join(_FILES)}; "
            f"give one, or `{NLTK}` and run `rebut fetch`"
        )
    return describe(source if source == NLTK else str(folder), [folder / name for name in _FILES])


def load_opinion_words(resource: LocalResource) -> dict[str, int]:
    """1 for each positive word and -1 for each negative one, in lower case."""
    if resource.record.name == VADER:
        rated = (line.split("\t") for line in read_text(resource.files[0]).splitlines())
        means = {word: float(mean) for word, mean, *_ in rated if word.isalpha()}
        return {word.lower(): 1 if mean > 0 else -1 for word, mean in means.items() if abs(mean) >= _WEAKEST}
    positive, negative = map(_word_list, resource.files)
    return dict.fromkeys(positive - negative, 1) | dict.fromkeys(negative - positive, -1)


def _word_list(path: Path) -> set[str]:
    lines = (line.strip().strip("\ufeff").lower() for line in read_text(path).splitlines())
    words = {line for line in lines if line and not line.startswith(";")}
    if not any(word.isalpha() for word in words):
        raise ResourceError(f"{path} is not a list of words, one a line")
    return words
