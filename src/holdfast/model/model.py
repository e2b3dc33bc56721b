"""A trained model: everything that predicting, evaluating and saving need."""

import numbers
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from scipy.special import expit

from holdfast.base.groups import Floats
from holdfast.causal.graph import CausalGraph, Constraint
from holdfast.errors import HoldfastError
from holdfast.features.attributes import AttributeEncoder
from holdfast.features.encoding import SparseEncoder, TableEncoder
from holdfast.features.module_inputs import ModuleInputs
from holdfast.features.pretrained.embedding import State
from holdfast.features.record import RecordEncoder
from holdfast.features.views import Views
from holdfast.metrics.goal import Goal
from holdfast.metrics.labels import Classes, Predictions, Quantity
from holdfast.metrics.metric import Metric, main_metric
from holdfast.model.conformal import Conformal
from holdfast.model.ensemble import Ensemble, Estimate
from holdfast.model.folded import FoldedEnsemble, views_of_row
from holdfast.model.reference import Reference

AnyEncoder = TableEncoder | SparseEncoder | ModuleInputs
# Some rows' features in chunks, as a network in this state gives them, or with None the encoder.
Reader = Callable[[State | None], Iterable[Views]]
# How held-out rows stood in for new ones.
Method = Literal["reweighted", "permuted", "leave-out", "forward", "ordinary", "heuristic"]

# With more, the probabilities of several models are kept in single precision, to save memory.
_MANY_CLASSES = 100


@dataclass(frozen=True)
class Price:
    """The ranking within the attributes' groups, where the constraints cost too much of it."""

    constrained: float
    unconstrained: float
    # Whether the chosen model therefore does without them.
    refused: bool


@dataclass(frozen=True)
class Constant:
    decision_bias: list[float]
    # By the metric's JSON key.
    estimates: dict[str, Estimate]


@dataclass(frozen=True)
class Outcome:
    """What the search found."""

    chosen: Ensemble
    # "plain", "lightgbm" for a table, and "balanced_linear" where there is something to balance.
    baselines: dict[str, Ensemble]
    candidates: int
    method: Method
    # The columns that were reweighted, permuted, left out or beyond help.
    columns: tuple[str, ...]
    effective_rows: float
    coverage: float
    # The column whose values were held out in turn. None where rows were held out at random.
    left_out: str | None
    # The column by which validation went forwards, and that whose values it kept apart.
    time: str | None = None
    subject: str | None = None
    price: Price | None = None
    # For `check` and `adapt`. Modules and fine-tuned models have none.
    reference: Reference | None = None
    # Whether the interval is for the mean over held-out sites, and not for a new one.
    interval_is_of_mean: bool = False
    # For prediction sets and intervals.
    conformal: Conformal | None = None
    # The best prediction that reads no feature.
    constant: Constant | None = None
    # On held-out rows, in three lines.
    verdict: str = ""


@dataclass(frozen=True)
class TrainingTie:
    """How often each value of an attribute went with each class, or bin of a numeric label."""

    name: str
    values: list[str]
    counts: list[list[int]]
    # The same within each environment, by its name, where they are few.
    by_env: dict[str, list[list[int]]]


@dataclass(frozen=True, kw_only=True)
class Model:
    graph: CausalGraph
    constraints: list[Constraint]
    # The attributes whose constraints compared nothing on the training rows.
    vacuous: list[str]
    nuisances: list[AttributeEncoder]
    encoder: AnyEncoder
    label_kind: Classes | Quantity
    algorithm: str
    outcome: Outcome
    goal: Goal = field(default_factory=Goal)
    # The columns that said which causes a training row had.
    causes: list[str] = field(default_factory=list)
    # For the report.
    ties: list[TrainingTie] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def ensembles(self) -> list[Ensemble]:
        """The chosen one, then the baselines."""
        return [self.outcome.chosen, *self.outcome.baselines.values()]

    @property
    def metric(self) -> Metric:
        return main_metric(self.label_kind)

    @property
    def metrics(self) -> list[Metric]:
        return self.goal.metrics(self.label_kind)

    def predict(self, read: Reader, threshold: float | None = None) -> Predictions:
        """With a `threshold`, a row is positive from that probability up, whatever `fit` chose."""
        if threshold is None:
            return self.predict_each([self.outcome.chosen], read, float)[0]
        positive = self._thresholded_class(threshold)
        scores = self.predict(read).scores
        return Predictions(
            scores, np.where(scores[:, positive] >= threshold, positive, 1 - positive)
        )

    def constant(self, rows: int) -> Predictions:
        """What is best for training's rows, whatever the features."""
        kind, found = self.label_kind, self.outcome.constant
        bias = self.goal.cost_bias(kind) if found is None else np.array(found.decision_bias)
        return kind.predictions(np.tile(self.outcome.chosen.prior, (rows, 1)), bias)

    @property
    def conformal(self) -> Conformal:
        if self.outcome.conformal is None:
            raise HoldfastError(
                "This model is from an older holdfast, and has nothing to size sets or intervals "
                "by. A new fit is needed: run fit again on the same table."
            )
        return self.outcome.conformal

    def predict_sets(self, read: Reader, coverage: float) -> tuple[Predictions, np.ndarray]:
        """With [rows, classes], which are in each row's set; or with its low and high end."""
        chosen, limit = self.outcome.chosen, self.conformal.limit(coverage)
        unadapted, found = replace(chosen, repair=None), []
        for chunk in read(chosen.state):
            doubles = chunk.map(lambda matrix: matrix.astype(float))
            found.append(self._with_sets(unadapted.outputs(doubles), doubles, limit))
        if not found:
            none = np.empty((0, len(limit)), bool) if len(limit) > 1 else np.empty((0, 2))
            return self.predict(read), none
        return _joined([own for own, _ in found]), np.concatenate([sets for _, sets in found])

    def sets_of_record(self, record: Mapping[str, Any], coverage: float) -> np.ndarray | None:
        """What `predict_sets` gives for this one row, sooner, if it can."""
        limit = self.conformal.limit(coverage)
        if self._for_records is None or (row := self._for_records[0].encode(record)) is None:
            return None
        return self._with_sets(self._for_records[1].unadapted(row), views_of_row(row), limit)[1]

    def _with_sets(
        self, outputs: Floats, views: Views, limit: Floats
    ) -> tuple[Predictions, np.ndarray]:
        """`outputs` are those before any repair."""
        chosen, conformal, features = self.outcome.chosen, self.conformal, views["scaled"].matrix
        repaired = chosen.repaired(outputs, views)
        predictions = self.decide(chosen, repaired)
        outputs = repaired if conformal.follows_repair else outputs
        if isinstance(self.label_kind, Classes):
            return predictions, conformal.plausibility(
                outputs, features, predictions.decisions
            ) >= limit
        ends = (
            outputs + (chosen.decision_bias or 0.0) + limit * conformal.spread(features) * [-1, 1]
        )
        return predictions, self.label_kind.link(ends[..., None])

    def predict_record(self, record: Mapping[str, Any]) -> Predictions | None:
        """What `predict` gives for this one row, sooner. None for a row that only it can read."""
        if self._for_records is None or (row := self._for_records[0].encode(record)) is None:
            return None
        return self.decide(self.outcome.chosen, self._for_records[1].outputs(row))

    @cached_property
    def _for_records(self) -> tuple[RecordEncoder, FoldedEnsemble] | None:
        if not isinstance(encoder := self.encoder, TableEncoder) or not RecordEncoder.suits(
            encoder
        ):
            return None
        return RecordEncoder(encoder), FoldedEnsemble(self.outcome.chosen)

    def predict_each(
        self, ensembles: Sequence[Ensemble], read: Reader, precision: type | None = None
    ) -> list[Predictions]:
        """Computed in float64, so that a row's result does not depend on its neighbours."""
        if precision is None:
            precision = np.float32 if len(ensembles[0].prior) > _MANY_CLASSES else float
        sharing = defaultdict(list)
        for position, ensemble in enumerate(ensembles):
            sharing[id(ensemble.state)].append(position)
        found: list[list[Predictions]] = [[] for _ in ensembles]
        for positions in sharing.values():
            for chunk in read(ensembles[positions[0]].state):
                doubles = chunk.map(lambda matrix: matrix.astype(float))
                for position in positions:
                    ensemble = ensembles[position]
                    scores, decisions = self.decide(ensemble, ensemble.outputs(doubles))
                    found[position].append(Predictions(scores.astype(precision), decisions))
        no_rows = self.decide(ensembles[0], np.empty((0, len(ensembles[0].prior))))
        return [_joined(found.pop(0) or [no_rows]) for _ in ensembles]

    def decide(self, ensemble: Ensemble, outputs: Floats) -> Predictions:
        """The one decision rule, for Python, the commands, `evaluate` and the baselines alike."""
        return self.label_kind.predictions(outputs, np.array(ensemble.decision_bias or 0.0))

    @property
    def threshold(self) -> float | None:
        """For two classes, the probability past which a row is given the positive one."""
        kind = self.label_kind
        if not isinstance(kind, Classes) or len(kind.labels) != 2:
            return None
        bias, positive = self.outcome.chosen.decision_bias or [0, 0], self.goal.positive_code(kind)
        return float(expit(bias[1 - positive] - bias[positive]))

    def _thresholded_class(self, threshold: object) -> int:
        if self.threshold is None or not isinstance(self.label_kind, Classes):
            raise HoldfastError("A threshold is for a model of two classes. Leave it out.")
        if not (isinstance(threshold, numbers.Real) and 0 <= float(threshold) <= 1):
            raise HoldfastError(
                f"The threshold is a probability from 0 to 1, such as 0.2, not {threshold!r}."
            )
        return self.goal.positive_code(self.label_kind)


def _joined(chunks: list[Predictions]) -> Predictions:
    return Predictions._make(map(np.concatenate, zip(*chunks, strict=True)))
