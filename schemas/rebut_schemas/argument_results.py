"""Generated arguments, and what their evaluation reports."""

from typing import Literal

from pydantic import Field

from rebut_schemas.evaluation import Estimate, Frozen


class ArgumentSentence(Frozen):
    """A sentence of a counter-argument, with its plan."""

    text: str
    keyphrases: list[str] = Field(description="Those that the planner chose for it.")
    function: str | None = Field(description="`content` or `filler`. None from a model with no planner.")
    supported: bool | None = Field(
        default=None, description="Whether a passage entails it. None from a model with no ranker."
    )
    citation: str | None = Field(default=None, description="The `id` of that passage.")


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


class JudgedArguments(Frozen):
    """What models that played no part in writing them make of the arguments."""

    opposed: Estimate = Field(description="The percentage that contradict the statement's claim.")
    opposed_on_topic: Estimate = Field(description="The same, counting those with two of its content words.")
    perplexity: Estimate = Field(description="The geometric mean over arguments. Lower is more fluent.")


class ArgumentsRow(Frozen):
    """One system in one set-up of Table 3."""

    system: str
    model: str | None = Field(description="Its version. None for Human and Retrieval.")
    setup: Literal["system", "oracle"]
    scores: ArgumentScores | None = Field(description="None for Human, the references.")
    wording: Wording
    copied: float | None = Field(
        default=None, description="The percentage of words that are in a run of four from a passage."
    )
    supported: float | None = Field(
        default=None, description="The percentage of sentences that cite a passage, where a model cites."
    )
    judged: JudgedArguments | None = None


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
    file: str | None = Field(default=None, description="Where the threads are from, if `split` is `file`.")
    left_out: int = Field(default=0, description="Its threads that a model was trained or validated on.")
    judges: dict[str, str] | None = Field(default=None, description="The pinned `nli` and `fluency` models.")
