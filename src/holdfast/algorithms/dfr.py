"""DFR: train plainly, then fit the last layer anew on balanced groups (Kirichenko et al., 2023).

The last layer needs rows that the features never saw, and the held-out rows must stay free to score
it. So a fifth of the training rows is set aside.
"""

import threading
from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from holdfast.algorithms.algorithm import Algorithm
from holdfast.algorithms.batches import plain, sampler
from holdfast.algorithms.needs import Need
from holdfast.algorithms.space import LogUniform
from holdfast.algorithms.stack import Network, Stack
from holdfast.base.groups import Codes, Floats
from holdfast.data.data import TrainSet

SUBSAMPLES = 20

# Rows from each group: one tiny group must not starve the rest, and more than the most is slow.
_FEWEST_EACH, _MOST_EACH = 16, 200
_ROWS_PER_CHUNK = 256
_CERTAIN = 20.0
# liblinear keeps its random state in a global.
_LIBLINEAR = threading.Lock()


def set_aside(train: TrainSet, rows: Codes) -> np.ndarray:
    """Which of a fold's rows the last layer gets: every fifth in each group, from the second."""
    group = pd.Series(train.group[rows]).sample(frac=1, random_state=0)
    return group.groupby(group).cumcount().sort_index().to_numpy() % 5 == 1


@sampler("plain_four_fifths")
def plain_four_fifths(
    train: TrainSet, rows: Codes, size: int, rng: np.random.Generator
) -> Iterator[Codes]:
    return plain(train, rows[~set_aside(train, rows)], size, rng)


def balanced_subsamples(group: Codes, rng: np.random.Generator) -> Codes:
    """[subsamples, rows] positions, as many from each group."""
    members = [np.flatnonzero(group == code) for code in np.unique(group)]
    each = int(np.clip(min(map(len, members)), _FEWEST_EACH, _MOST_EACH))
    return np.array(
        [
            np.concatenate([np.resize(rng.permutation(rows), each) for rows in members])
            for _ in range(SUBSAMPLES)
        ]
    )


def averaged_head(features: Floats, y: Codes, classes: int, samples: Codes, c: float) -> Floats:
    """The mean of L1 logistic models, one class against the rest: [features + 1, classes]."""
    head = np.zeros((features.shape[1] + 1, classes))
    if not np.isfinite(features).all():
        return head + np.nan
    scaler = StandardScaler().fit(features)
    standard = scaler.transform(features)
    model = LogisticRegression(C=c, l1_ratio=1, solver="liblinear", tol=0.01, random_state=0)
    for label in range(1 if classes == 2 else 0, classes):
        truth = y == label
        if truth.all() or not truth.any():
            head[-1, label] = len(samples) * (_CERTAIN if truth.all() else -_CERTAIN)
            continue
        for rows in samples:
            with _LIBLINEAR:
                model.fit(standard[rows], truth[rows])
            weight = model.coef_[0] / scaler.scale_
            head[:, label] += np.append(weight, model.intercept_ - weight @ scaler.mean_)
    return head / len(samples)


def refit_head(stack: Stack, network: Network) -> None:
    train, heads = stack.train, []
    settings = len(stack.settings) // len(stack.folds)
    for number, (fold, rng) in enumerate(zip(stack.folds, stack.rngs, strict=True)):
        aside = set_aside(train, fold)
        rows = fold[aside] if aside.any() else fold
        samples = balanced_subsamples(train.group[rows], rng)
        used, samples = np.unique(samples, return_inverse=True)
        rows, trials = rows[used], slice(number * settings, (number + 1) * settings)
        features = _features(network, np.tile(train.rows[rows], (len(stack.folds), 1)), trials)
        for values, setting in zip(features, stack.settings[trials], strict=True):
            c = float(setting["c"])
            heads.append(averaged_head(values, train.y[rows], train.classes, samples, c))
    head = stack.resident(np.array(heads))
    network.set_head(head[:, :-1], head[:, -1])


@torch.no_grad()
def _features(network: Network, rows: Codes, trials: slice) -> Floats:
    network.eval()
    chunks = np.split(rows, range(_ROWS_PER_CHUNK, rows.shape[1], _ROWS_PER_CHUNK), axis=1)
    return torch.cat([network(chunk)[0][trials].cpu() for chunk in chunks], 1).double().numpy()


DFR = Algorithm(
    needs=Need.CLASSES | Need.GROUPS | Need.HIDDEN_LAYER,
    batches=plain_four_fifths,
    finish=refit_head,
    space={"c": LogUniform(0.1, 0.01, 1.0)},
)
