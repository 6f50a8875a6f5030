"""Generated claims, what an evaluation reports, and the key of a rating sheet."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Claim(_Frozen):
    """A generated claim."""

    text: str
    score: float = Field(description="Its log-probability, scaled for length. Higher is better.")
    count: int = Field(description="Its new content words.")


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
