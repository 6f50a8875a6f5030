"""Generated claims and arguments, what an evaluation reports, and the key of a rating sheet."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Claim(_Frozen):
    """A generated claim."""

    text: str
    score: float = Field(description="Its log-probability, scaled for length. Higher is better.")
    count: int = Field(description="Its new content words.")


class ArgumentSentence(_Frozen):
    """A sentence of a counter-argument, with its plan."""

    text: str
    keyphrases: list[str] = Field(description="Those that the planner chose for it.")
    function: str | None = Field(description="`content` or `filler`. None from a model with no planner.")


class ArgumentPassage(_Frozen):
    """A passage that was retrieved for a statement."""

    id: str
    source: str
    title: str | None
    url: str | None
    text: str
    stance: float


class Argument(_Frozen):
    """A generated counter-argument, and the evidence that it was written from."""

    text: str
    score: float = Field(description="A token's mean log-probability. Keyphrases said rank before it.")
    sentences: list[ArgumentSentence]
    keyphrases: list[str] = Field(description="The keyphrase memory that was retrieved.")
    passages: list[ArgumentPassage] = Field(description="Best first.")
    fallback: str | None = Field(description="None, the fallback that retrieval needed, or `no_index`.")


class Estimate(_Frozen):
    """A figure with its 95% interval."""

    value: float
    low: float
    high: float
    p_value: float | None = Field(
        default=None, description="One-sided: small if the system is better than its baseline."
    )


class ReferenceScores(_Frozen):
    """Agreement with one set of references, in percent, on the `n` pairs that have them."""

    n: int
    bleu: Estimate
    partial_match: Estimate
    edit_score: Estimate


class ClaimsRow(_Frozen):
    """One row of Table 4."""

    system: str
    model: str | None = Field(description="Its version. None for the copy of the input.")
    constrained: bool | None
    novelty: Estimate
    reddit: ReferenceScores
    further: ReferenceScores | None = Field(description="Against the references from a file.")


class ClaimsEvaluation(_Frozen):
    """Table 4 of Hidey and McKeown (2019), or the rows of it that one model gives."""

    format_version: Literal[1] = 1
    release: str
    split: str
    target: str = Field(description="The column that holds the Reddit references.")
    n: int
    left_out: int = Field(description="Pairs whose input is longer than a model reads.")
    rows: list[ClaimsRow]


class Wording(_Frozen):
    """How long and how varied arguments are. Words are tokens, punctuation included."""

    words_per_argument: float
    words_per_sentence: float
    distinct_ngrams: dict[int, float] = Field(description="By n: the mean number in an argument.")
    uncommon_words: dict[int, float] = Field(
        description="By K: the percentage of words outside the K commonest of the training arguments."
    )


class ArgumentScores(_Frozen):
    """Agreement with the human arguments, from 0 to 100. A p-value is the largest over all comparisons."""

    bleu_2: Estimate
    bleu_4: Estimate
    rouge_2: Estimate
    meteor: Estimate


class ArgumentsRow(_Frozen):
    """One system in one set-up of Table 3."""

    system: str
    model: str | None = Field(description="Its version. None for Human and Retrieval.")
    setup: Literal["system", "oracle"]
    scores: ArgumentScores | None = Field(description="None for Human, the references.")
    wording: Wording


class PlannerScores(_Frozen):
    """A planner's decisions on the oracle rows, given the true plan so far. In percent, or undefined."""

    system: str
    model: str
    selection_precision: float | None
    selection_recall: float | None
    function_accuracy: float | None
    stop_accuracy: float | None


class ArgumentsEvaluation(_Frozen):
    """Table 3 of Hua, Hu and Wang (2019), or the rows of it that one model gives."""

    format_version: Literal[1] = 1
    release: str
    retrieval: str
    split: str
    n: int = Field(description="Human arguments.")
    threads: int
    wordnet: str | None = Field(description="The hash of METEOR's WordNet. None if it matched no synonyms.")
    rows: list[ArgumentsRow]
    planners: list[PlannerScores]


class SheetRow(_Frozen):
    """What a row of a rating sheet hides."""

    item: str
    system: str


class SheetKey(_Frozen):
    """Kept from the raters. Each aspect is rated from 1 to `scale`; a rank of 1 is the best."""

    format_version: Literal[1] = 1
    aspects: list[str]
    scale: int
    ranked: bool
    systems: list[str]
    seed: int
    rows: dict[str, SheetRow]


class AspectScores(_Frozen):
    """One column of the filled sheets."""

    ratings: int
    blank: int
    alpha: float | None = Field(
        description="Krippendorff's, ordinal. None if no row has two ratings, or all of those are equal."
    )
    means: dict[str, Estimate] = Field(description="By system: the mean of its items' mean ratings.")
    items: dict[str, int] = Field(description="By system: how many of its items were rated.")


class Ratings(_Frozen):
    """The result of a rating study. The ranking, if there was one, is the aspect `rank`."""

    format_version: Literal[1] = 1
    raters: int
    systems: list[str]
    aspects: dict[str, AspectScores]
