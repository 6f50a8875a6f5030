"""What training measured. It is stored with the classifier."""

from pydantic import BaseModel, ConfigDict


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Scores(_Record):
    """One method's figures for the contrastive class, averaged over the shuffles."""

    name: str
    precision: float
    recall: float
    f_score: float
    roc_auc: float


class OperatingPoint(_Record):
    """What keeping the pairs from `threshold` up gives."""

    threshold: float
    precision: float
    recall: float


class Report(_Record):
    """Repeated cross-validation, scored on the pairs whose labels agree on contrast."""

    rows_read: int
    rows_used: int
    """Those trained on: `rows_read` less all of `left_out`."""
    left_out: dict[str, int]
    invented_pairs: int
    """Bundled examples added to every training fold, and never scored."""
    scored_contrastive: int
    scored_other: int
    folds: int
    shuffles: int
    scores: list[Scores]
    """The majority baseline, the character-overlap baseline and the model."""
    roc_auc_range: tuple[float, float]
    """The model's, in its worst and best shuffle."""
    chosen: OperatingPoint
    alternatives: list[OperatingPoint]
