"""Regression as classification over the label's bins, for the algorithms that need logits.

Weights can do nothing where an attribute's value has no high labels, or no low ones. Logit
adjustment can: it tells the model that such rows were unlikely to be seen.
"""

from dataclasses import replace

import numpy as np

from holdfast.algorithms.algorithm import Algorithm
from holdfast.data.trainset import TrainSet
from holdfast.learners.networks.learner import NetworkLearner
from holdfast.metrics.label_kind import LabelKind
from holdfast.model.predictors import Binned, DenseNetwork


class BinnedLearner(NetworkLearner):
    name = "binned"

    @classmethod
    def supports(cls, algorithm: Algorithm, label_kind: type[LabelKind]) -> bool:
        return not NetworkLearner.supports(algorithm, label_kind)

    def _trained_on(self, train: TrainSet) -> TrainSet:
        return replace(train, targets=train.y, prior=np.zeros(train.classes))

    def _predictor(self, network: DenseNetwork, train: TrainSet) -> Binned:
        totals = np.bincount(train.y, train.row_weights * train.targets)
        means = (totals / np.bincount(train.y, train.row_weights)).astype(np.float32)
        # The outputs of bins that this fold does not have are dropped.
        weights = (*network.weights[:-1], network.weights[-1][:, : len(means)])
        biases = (*network.biases[:-1], network.biases[-1][: len(means)])
        return Binned(replace(network, weights=weights, biases=biases), means)
