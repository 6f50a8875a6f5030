"""Bootstrapping: keywords label the clearest statements, and the model that they train labels more."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from sklearn.linear_model import LogisticRegression

from rebut_models.cmv.politics.classifier import PoliticsClassifier, count_words, tf_idf

_POLITICAL = """
abortion amendment ban banned capitalism censorship citizens citizenship communism congress conservative
conservatives constitution constitutional court crime criminal democracy democrat democratic democrats
discrimination economy election elections equality federal feminism feminist government governments gun guns
healthcare illegal immigrants immigration inequality justice law laws legal legalize legalized legislation
liberal liberals libertarian military nation parliament police policies policy political politician
politicians politics poverty president prison punishment racism racist refugees regulation republican
republicans rights senate sexism socialism tax taxation taxes terrorism union unions vote voters voting wage
war welfare
"""
_OTHER = """
album android anime app apple baseball basketball beer book books browser cat character characters cheese
chess coffee comic comics computer console cook cooking dating dog episode fashion fiction film films food
football game games gaming guitar hobby iphone keyboard math movie movies music nba nfl novel phone physics
pizza player players pokemon restaurant sandwich series shower sleep soccer software song songs sport sports
superhero taste television toilet universe video
"""
_LEAST_STATEMENTS = 8  # a rarer word could be one person's own
_CLEAR_MARGIN = 3
_ROUNDS, _SURE = 3, 0.8


def keyword_labels(counts: Sequence[Counter[str]]) -> np.ndarray:
    """1 or 0 where one list's words clearly outnumber the other's, and -1 elsewhere."""
    political, other = (
        np.array([sum(row[word] for word in words) for row in counts])
        for words in (_POLITICAL.split(), _OTHER.split())
    )
    clearly = [political >= 3 * other + _CLEAR_MARGIN, other >= 3 * political + _CLEAR_MARGIN]
    return np.select(clearly, [1, 0], -1)


def train(statements: Sequence[str]) -> PoliticsClassifier:
    counts = [count_words(statement) for statement in statements]
    spread = Counter(word for row in counts for word in row)
    rarity = {
        word: round(1 + math.log(len(counts) / found), 2)
        for word, found in sorted(spread.items())
        if found >= _LEAST_STATEMENTS and word not in ENGLISH_STOP_WORDS
    }
    features = DictVectorizer().fit([rarity]).transform([tf_idf(row, rarity) for row in counts]).toarray()
    seeds = labels = keyword_labels(counts)
    model = LogisticRegression(C=10, class_weight="balanced", max_iter=1000)
    for _ in range(_ROUNDS):
        model.fit(features[labels >= 0], labels[labels >= 0])
        probability = model.predict_proba(features)[:, 1]
        labels = np.select([seeds >= 0, probability > _SURE, probability < 1 - _SURE], [seeds, 1, 0], -1)
    weights = model.coef_[0].round(3).tolist()
    return PoliticsClassifier(intercept=round(model.intercept_[0], 3), rarity=rarity, weights=weights)
