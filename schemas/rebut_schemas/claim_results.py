"""Generated claims, and what their evaluation reports."""

from typing import Literal

from pydantic import Field

from rebut_schemas.evaluation import Estimate, Frozen


class Claim(Frozen):
    """A generated claim."""

    text: str
    score: float = Field(description="Its log-probability, scaled for length. Higher is better.")
    count: int = Field(description="Its new content words.")


class ReferenceScores(Frozen):
    """Agreement with one set of references, in percent, on the `n` pairs that have them."""

    n: int
    bleu: Estimate
    partial_match: Estimate
    edit_score: Estimate


class ClaimsRow(Frozen):
    """One row of Table 4."""

    system: str
    model: str | None = Field(description="Its version. None for the copy of the input.")
    constrained: bool | None
    novelty: Estimate
    reddit: ReferenceScores
    further: ReferenceScores | None = Field(description="Against the references from a file.")


class ClaimsEvaluation(Frozen):
    """Table 4 of Hidey and McKeown (2019), or the rows of it that one model gives."""

    format_version: Literal[1] = 1
    release: str
    split: str
    target: str = Field(description="The column that holds the Reddit references.")
    n: int
    left_out: int = Field(description="Pairs whose input is longer than a model reads.")
    rows: list[ClaimsRow]
