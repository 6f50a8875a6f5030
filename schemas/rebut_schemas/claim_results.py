"""Generated claims, and what their evaluation reports."""

from typing import Literal

from pydantic import Field

from rebut_schemas.evaluation import Estimate, Frozen


class Claim(Frozen):
    """A generated claim."""

    text: str
    score: float = Field(
        description="Its log-probability, scaled for length or lowered by rankers. Higher is better."
    )
    count: int = Field(description="Its new content words.")


class ReferenceScores(Frozen):
    """Agreement with one set of references, in percent, on the `n` pairs that have them."""

    n: int
    bleu: Estimate
    partial_match: Estimate
    edit_score: Estimate


class JudgedClaims(Frozen):
    """What independent models make of one system's claims."""

    good: Estimate = Field(
        description="The percentage that contradict their input, keep at least half of its words, and add a "
        "content word and no negation."
    )
    contradiction: Estimate = Field(description="The percentage that contradict their input.")
    perplexity: Estimate | None = Field(description="The claims' geometric mean. None if all are empty.")


class ClaimsRow(Frozen):
    """One row of Table 4."""

    system: str
    model: str | None = Field(description="Its version. None for the copy of the input.")
    constrained: bool | None
    novelty: Estimate
    reddit: ReferenceScores
    further: ReferenceScores | None = Field(description="Against the references from a file.")
    judged: JudgedClaims | None = None


class ClaimsEvaluation(Frozen):
    """Table 4 of Hidey and McKeown (2019), or the rows of it that one model gives."""

    format_version: Literal[1] = 1
    release: str
    split: str
    target: str = Field(description="The column that holds the Reddit references.")
    n: int
    left_out: int = Field(description="Pairs whose input is longer than a model reads.")
    rows: list[ClaimsRow]
    judges: dict[str, str] | None = Field(default=None, description="The `nli` and `fluency` models, pinned.")
    people: JudgedClaims | None = Field(default=None, description="The Reddit references, judged alike.")
