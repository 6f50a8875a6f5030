"""Train a contrast classifier, and cross-validate it beside the paper's baselines (section 3.2)."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from rebut_models.contrast import scoring
from rebut_models.contrast.classifier import Classifier
from rebut_models.contrast.features import FEATURE_SETS, as_matrix, sizes
from rebut_models.contrast.labels import read_labels
from rebut_models.contrast.paper_features import passes_overlap_baseline
from rebut_models.contrast.regression import Array, Examples, fit, folds
from rebut_models.contrast.report import Report
from rebut_models.ftfy.align import align
from rebut_models.ftfy.pair import Pair
from rebut_schemas.contrast import ContrastSettings
from rebut_schemas.errors import InputError

FOLDS, SHUFFLES = 4, 5
INVENTED = Path(__file__).parent / "invented.jsonl"
_FEWEST_PER_CLASS = 8
_ALTERNATIVE_THRESHOLDS = (0.2, 0.3, 0.5, 0.6, 0.7)


@dataclass(frozen=True)
class _Sample:
    """A label file, aligned. A share is that of a pair's labels which say contrast."""

    pairs: list[Pair]
    shares: Array
    unaligned_shares: Array
    left_out: Counter[str]


def train(labels: Path, settings: ContrastSettings) -> Classifier:
    """The same labels and settings give the same classifier."""
    sample = _read_sample(labels)
    _check_size(labels, sample)
    feature_set = FEATURE_SETS[settings.features]
    resource = feature_set.locate(getattr(settings, feature_set.setting))
    pairs, shares = sample.pairs, sample.shares
    if settings.invented_pairs:
        invented = _read_sample(INVENTED)
        # One that is in the label file too would be trained on while it is held out.
        given = {(pair.original, pair.edited) for pair in pairs}
        new = [i for i, pair in enumerate(invented.pairs) if (pair.original, pair.edited) not in given]
        pairs = pairs + [invented.pairs[i] for i in new]
        shares = np.hstack([shares, invented.shares[new]])
    rows = feature_set.load(resource)(pairs)
    everything, widths = Examples(as_matrix(rows), shares), sizes(rows[0])
    examples, extra = (everything[part] for part in np.split(np.arange(len(pairs)), [len(sample.pairs)]))
    # Matrices this small gain nothing from threads, and their number would show in the weights.
    with threadpool_limits(1):
        held_out = cross_validate(examples, extra, list(widths.values()))
        line = fit(examples, extra, list(widths.values()))
    report = _report(sample, held_out, len(extra.shares), settings.threshold)
    parts = np.split(line.weights.round(6), np.cumsum(list(widths.values()))[:-1])
    return Classifier(
        features=settings.features,
        resource=resource.record,
        threshold=report.chosen.threshold,
        labels_note=settings.labels_note,
        report=report,
        intercept=round(line.intercept, 6),
        weights={name: part.tolist() for name, part in zip(widths, parts, strict=True)},
    )


def cross_validate(examples: Examples, extra: Examples, widths: Sequence[int]) -> Array:
    """Shape (shuffles, rows): each row's probability under a model that never saw it."""
    probabilities = np.empty((SHUFFLES, len(examples.shares)))
    for seed in range(SHUFFLES):
        for seen, held in folds(examples.shares, FOLDS, seed):
            probabilities[seed, held] = fit(examples[seen], extra, widths).probabilities(
                examples.matrix[held]
            )
    return probabilities


def _read_sample(path: Path) -> _Sample:
    left_out: Counter[str] = Counter()
    # A repeated pair becomes one with all its labels; otherwise it would be on both sides of a fold.
    votes: dict[tuple[str, str, str], list[bool]] = {}
    for row in read_labels(path):
        key = (row.parent, row.reply, row.title or "")
        if not row.votes:
            left_out["no label"] += 1
            continue
        if key in votes:
            left_out["merged with a repeat"] += 1
        votes.setdefault(key, []).extend(row.votes)
    pairs, shares, unaligned = [], [], []
    # Sorted, so that the order of the file's rows does not change the folds.
    for (parent, reply, title), cast in sorted(votes.items()):
        if pair := align(parent, reply, title=title or None):
            pairs.append(pair)
            shares.append(sum(cast) / len(cast))
        else:
            left_out["no alignment"] += 1
            unaligned.append(sum(cast) / len(cast))
    return _Sample(pairs, np.array(shares), np.array(unaligned), left_out)


def _check_size(path: Path, sample: _Sample) -> None:
    contrastive, other = int((sample.shares == 1).sum()), int((sample.shares == 0).sum())
    if min(contrastive, other) < _FEWEST_PER_CLASS:
        left_out = "".join(f"; {reason}: {count}" for reason, count in sorted(sample.left_out.items()))
        raise InputError(
            f"{path} has too few usable pairs (contrastive: {contrastive}; not: {other}{left_out}); "
            f"training needs at least {_FEWEST_PER_CLASS} of each whose labels agree"
        )


def _report(sample: _Sample, held_out: Array, invented: int, threshold: float | None) -> Report:
    shares = np.hstack([sample.shares, sample.unaligned_shares])
    agreed = (shares == 0) | (shares == 1)
    truth = shares[agreed] == 1

    def scored(aligned: Array) -> Array:
        # A pair that the aligner misses is lost to the corpus, so it counts against the method.
        return np.pad(aligned, ((0, 0), (0, len(sample.unaligned_shares))))[:, agreed]

    model = scored(held_out)
    overlap = scored(np.array([[passes_overlap_baseline(pair) for pair in sample.pairs]], dtype=np.float64))
    threshold = threshold or scoring.break_even_threshold(truth, model)
    aucs = scoring.roc_aucs(truth, model)
    return Report(
        rows_read=len(sample.pairs) + sample.left_out.total(),
        rows_used=len(sample.pairs),
        left_out=dict(sorted(sample.left_out.items())),
        invented_pairs=invented,
        scored_contrastive=int(truth.sum()),
        scored_other=int((~truth).sum()),
        folds=FOLDS,
        shuffles=SHUFFLES,
        scores=[
            # Contrast was the paper's majority. Predicting the other class would give only zeros.
            scoring.scores("majority (all contrastive)", truth, np.ones_like(overlap), 0.5),
            scoring.scores("character overlap", truth, overlap, 0.5),
            scoring.scores("logistic regression", truth, model, threshold),
        ],
        roc_auc_range=(min(aucs), max(aucs)),
        chosen=scoring.operating_point(truth, model, threshold),
        alternatives=[scoring.operating_point(truth, model, other) for other in _ALTERNATIVE_THRESHOLDS],
    )
