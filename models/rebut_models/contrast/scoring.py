"""Precision, recall and the choice of a threshold, from out-of-fold probabilities.

Throughout, `truth` is (pairs,) and `probabilities` is (shuffles, pairs).
"""

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import precision_recall_fscore_support, roc_auc_score

from rebut_models.contrast.report import OperatingPoint, Scores

Truth = NDArray[np.bool_]
Probabilities = NDArray[np.float64]


def break_even_threshold(truth: Truth, probabilities: Probabilities) -> float:
    """Where precision equals recall, which is where as many pairs are kept as are contrastive."""
    return min(max(round(float(np.quantile(probabilities, 1 - truth.mean())), 2), 0.01), 0.99)


def roc_aucs(truth: Truth, probabilities: Probabilities) -> list[float]:
    """One for each shuffle."""
    return [round(float(roc_auc_score(truth, shuffle)), 4) for shuffle in probabilities]


def scores(name: str, truth: Truth, probabilities: Probabilities, threshold: float) -> Scores:
    """A row of the paper's Table 1, with ROC AUC added."""
    by_shuffle = [
        precision_recall_fscore_support(truth, shuffle >= threshold, average="binary", zero_division=0)[:3]
        for shuffle in probabilities
    ]
    precision, recall, f_score = np.mean(by_shuffle, axis=0).round(4).tolist()
    roc_auc = round(float(np.mean(roc_aucs(truth, probabilities))), 4)
    return Scores(name=name, precision=precision, recall=recall, f_score=f_score, roc_auc=roc_auc)


def operating_point(truth: Truth, probabilities: Probabilities, threshold: float) -> OperatingPoint:
    """The precision and recall that `threshold` gives."""
    row = scores("", truth, probabilities, threshold)
    return OperatingPoint(threshold=threshold, precision=row.precision, recall=row.recall)
