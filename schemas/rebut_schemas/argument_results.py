"""Generated arguments, and what their evaluation reports."""

from typing import Literal

from pydantic import Field

from rebut_schemas.evaluation import Estimate, Frozen


class ArgumentSentence(Frozen):
    """A sentence of a counter-argument, with its plan."""

    text: str
    keyphrases: list[str] = Field(description="Those that the planner chose for it.")
    function: str | None = Field(description="`content` or `filler`. None from a model with no planner.")


class ArgumentPassage(Frozen):
    """A passage that was retrieved for a statement."""

    id: str
    source: str
    title: str | None
    url: str | None
    text: str
    stance: float


class Argument(Frozen):
    """A generated counter-argument, and the evidence that it was written from."""

    text: str
    score: float = Field(description="A token's mean log-probability. Keyphrases said rank before it.")
    sentences: list[ArgumentSentence]
    keyphrases: list[str] = Field(description="The keyphrase memory that was retrieved.")
    passages: list[ArgumentPassage] = Field(description="Best first.")
    fallback: str | None = Field(description="None, the fallback that retrieval needed, or `no_index`.")


class Wording(Frozen):
    """How long and how varied arguments are. Words are tokens, punctuation included."""

    words_per_argument: float
    words_per_sentence: float
    distinct_ngrams: dict[int, float] = Field(description="By n: the mean number in an argument.")
    uncommon_words: dict[int, float] = Field(
        description="By K: the percentage of words outside the K commonest of the training arguments."
    )


class ArgumentScores(Frozen):
    """Agreement with the human arguments, from 0 to 100. A p-value is the largest over all comparisons."""

    bleu_2: Estimate
    bleu_4: Estimate
    rouge_2: Estimate
    meteor: Estimate


class ArgumentsRow(Frozen):
    """One system in one set-up of Table 3."""

    system: str
    model: str | None = Field(description="Its version. None for Human and Retrieval.")
    setup: Literal["system", "oracle"]
    scores: ArgumentScores | None = Field(description="None for Human, the references.")
    wording: Wording


class PlannerScores(Frozen):
    """A planner's decisions on the oracle rows, given the true plan so far. In percent, or undefined."""

    system: str
    model: str
    selection_precision: float | None
    selection_recall: float | None
    function_accuracy: float | None
    stop_accuracy: float | None


class ArgumentsEvaluation(Frozen):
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
