"""What decides an argument generator's promotion. BLEU and ROUGE would reward a copied passage."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from nltk.util import ngrams

from rebut_models.evaluation.resampling import Measure, mean
from rebut_models.text.tokens import is_content_word, tokenize

# Longer than most keyphrases, which an argument is meant to take from its passages.
_COPIED_RUN = 4


def own_words_score(
    inputs: Sequence[Sequence[str]], outputs: Sequence[str], references: Sequence[str]
) -> Measure:
    """The mean F-score of content words and bigrams, from 0 to 100, in which copied words match nothing.

    `inputs` has, for each output, all the texts that it was written from.
    """
    return mean([100 * _f_score(*example) for example in zip(inputs, outputs, references, strict=True)])


def copied_share(inputs: Sequence[Sequence[str]], outputs: Sequence[str]) -> float:
    """The percentage of all the outputs' words that are in a run of four which one of their inputs has."""
    copied = written = 0
    for (given, output), times in Counter(zip(map(tuple, inputs), outputs, strict=True)).items():
        words = _words(output)
        copied += times * len(_copied(words, [_words(text) for text in given]))
        written += times * len(words)
    return 100 * copied / max(written, 1)


def _f_score(inputs: Sequence[str], output: str, reference: str) -> float:
    words, wanted = _words(output), _terms(_words(reference))
    copied = _copied(words, [_words(text) for text in inputs])
    own = _terms([None if at in copied else word for at, word in enumerate(words)])
    return 2 * (own & wanted).total() / max(_terms(words).total() + wanted.total(), 1)


def _copied(words: Sequence[str], inputs: Sequence[Sequence[str]]) -> set[int]:
    """The places of words in a run that an input has too. A shorter output is one run."""
    size = max(min(_COPIED_RUN, len(words)), 1)
    runs = {run for given in inputs for run in ngrams(given, size)}
    starts = (start for start, run in enumerate(ngrams(words, size)) if run in runs)
    return {start + step for start in starts for step in range(size)}


def _terms(words: Sequence[str | None]) -> Counter[str]:
    content = [word for word in words if word and is_content_word(word)]
    return Counter(content + [f"{first} {second}" for first, second in pairwise(words) if first and second])


def _words(text: str) -> list[str]:
    return [token for token in tokenize(text.lower()) if any(map(str.isalnum, token))]
