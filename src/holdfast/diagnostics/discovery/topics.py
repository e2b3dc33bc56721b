"""Two vocabularies among texts: a mixture of two bags of words, fitted by EM.

A row's own words are left out of the counts that score it. Otherwise every rare word would hold
its row where it started, and short texts would never move.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from holdfast.base.groups import Floats
from holdfast.diagnostics.discovery.splits import Candidate, Split, are_sizeable

_STARTS, _ROUNDS, _STEP, _SETTLED = 8, 100, 0.7, 1e-3
# Rows' worth of doubt about each word.
_SMOOTHING = 1.0
# Words are not independent, so evidence grows as the root of a text's length beside this one.
_USUAL_WORDS = 12
# Log-odds that leave no doubt about a row's side.
_FIRM = 4.0


def find_topics(presence: Any) -> Iterator[Candidate]:
    """`presence` is [rows, words]."""
    if min(presence.shape) <= _STARTS or not presence.nnz:
        return
    rows, words = presence.tocoo().coords
    lengths, having = presence.sum(axis=1), presence.sum(axis=0)
    temper = np.sqrt(_USUAL_WORDS / lengths.clip(min=1))
    scaled = normalize(presence.multiply((having + 3) ** -0.5).tocsr())
    # The first component is the mean.
    for start in randomized_svd(scaled, _STARTS + 1, random_state=0)[0].T[1:]:
        share = (start > np.median(start)).astype(float)
        for _ in range(_ROUNDS):
            score = temper * np.bincount(rows, word_evidence(rows, words, share), len(share))
            step = expit(score) - share
            share += _STEP * step
            if abs(step).max() < _SETTLED:
                break
        if are_sizeable(score > 0):
            upper = presence.T @ share
            split = Split(_log_ratio(upper, having - upper, upper.sum() / having.sum()), 0.0)
            is_firm = abs(score) > min(np.median(abs(score)), _FIRM)
            yield Candidate(split, score, is_firm, float(np.square(2 * share - 1).mean()))


def word_evidence(rows: np.ndarray, words: np.ndarray, share: Floats) -> Floats:
    """For each word of each row: the log-odds of the upper side, as the other rows tell them."""
    own = share[rows]
    upper, having = np.bincount(words, own), np.bincount(words)
    others = upper[words] - own
    return _log_ratio(others, having[words] - 1 - others, float(own.mean()))


def _log_ratio(upper: Floats, lower: Floats, usual: float) -> Floats:
    usual = min(max(usual, 1e-3), 1 - 1e-3)
    return np.log((upper / usual + _SMOOTHING) / (lower / (1 - usual) + _SMOOTHING))
