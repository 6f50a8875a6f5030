"""Section 6.1: whether a statement is about politics or policy."""

from rebut_models.cmv.politics.classifier import PoliticsClassifier

__all__ = ["PoliticsClassifier"]
