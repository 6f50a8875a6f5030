"""The model card that is saved beside a classifier."""

from pathlib import Path

from rebut_models.contrast.report import Report
from rebut_models.resources.record import Resource

_FEATURES = {
    "sentence": "sentence vectors of the rewrite and of the change, with measures of spelling, sound, rarity "
    "and length",
    "paper": "the features of section 3.2 of Hidey and McKeown (2019)",
}


def model_card(version: str, features: str, resource: Resource, labels_note: str, report: Report) -> str:
    """Markdown. It holds none of the training text, and no path from the machine that trained it."""
    name = resource.source if resource.revision else Path(resource.name).name
    left_out = ", ".join(f"{reason}: {count}" for reason, count in report.left_out.items()) or "none"
    invented = (
        f" Another {report.invented_pairs} pairs, invented and model-labelled, come with rebut. "
        "They were in every training fold and were never scored."
        if report.invented_pairs
        else ""
    )
    scores = "\n".join(
        f"| {row.name} | {row.precision:.3f} | {row.recall:.3f} | {row.f_score:.3f} | {row.roc_auc:.3f} |"
        for row in report.scores
    )
    points = "\n".join(
        f"| {point.threshold:g}{' (in use)' * (point == report.chosen)} "
        f"| {point.precision:.3f} | {point.recall:.3f} |"
        for point in sorted({report.chosen, *report.alternatives}, key=lambda point: point.threshold)
    )
    worst, best = report.roc_auc_range
    return f"""# Contrast classifier {version}

Gives the probability that an FTFY reply's rewrite makes a claim that contrasts with its parent's.
It is a logistic regression on {_FEATURES[features]}.
It needs `{name}` (SHA-256 `{resource.sha256[:12]}`), and refuses any other files in its place.

## Labels

{labels_note or "Where the labels come from was not recorded (`contrast.labels_note`)."}

Of {report.rows_read} rows, {report.rows_used} were trained on (left out: {left_out}).{invented}

## Cross-validation

{report.folds} folds, averaged over {report.shuffles} shuffles, on rebut's own alignments.
The pairs whose labels agree are scored: {report.scored_contrastive} contrastive, {report.scored_other} not.
A pair with no alignment scores 0. The regularisation is chosen inside each training fold.

| Method | Precision | Recall | F-score | ROC AUC |
|---|---|---|---|---|
{scores}

The model's ROC AUC ran from {worst:.3f} to {best:.3f} over the shuffles.
Another sample of pairs will differ by more.

## Threshold

Unless `contrast.threshold` was set, it is where the out-of-fold precision equals the recall, so that
about as many pairs are kept as are contrastive.

| Threshold | Precision | Recall |
|---|---|---|
{points}

## Limits

It is made for English FTFY pairs like those it was trained on. It leans on topic, length and wording,
so it can take a political joke for a contrast and miss a short contrast about a hobby. It does not judge
whether a claim is true or civil.
"""
