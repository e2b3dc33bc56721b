"""Regression as classification over the label's bins, for the algorithms that need logits.

Weights can do nothing where an attribute's value has no high labels, or no low ones. Logit
adjustment can: it tells the model that such rows were unlikely to be seen.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from holdfast.data.trainset import Task
from holdfast.learners.learner import Candidate, Fold, Learner, Result
from holdfast.model.predictors import Binned, Predictor


def needs_bins(task: Task, candidate: Candidate) -> bool:
    return task.targets is not None and "adjusted" in candidate.algorithm


def on_bins(learner: Learner) -> Learner:
    def learn(
        task: Task, candidates: Sequence[Candidate], folds: Sequence[Fold]
    ) -> Iterator[Result]:
        means = (np.bincount(task.y, task.truth) / np.bincount(task.y)).astype(np.float32)
        for result in learner(replace(task, targets=None), candidates, folds):
            models = (Binned(p, means) for p in result.predictors if isinstance(p, Predictor))
            yield Result.of(task, folds, result.candidate, result.step, tuple(models))

    return learn
