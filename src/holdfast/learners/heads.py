"""Linear heads on frozen encoders, solved by L-BFGS: on each view, and from the classes' names.

A candidate's steps go down a path of L2 strengths, each from the solution of the last.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import optimize
from scipy.special import log_softmax
from sklearn.preprocessing import normalize

from holdfast.algorithms.algorithm import Algorithm
from holdfast.algorithms.needs import Need
from holdfast.algorithms.space import Setting
from holdfast.base.groups import Codes, Floats
from holdfast.base.progress import Progress
from holdfast.errors import HoldfastError
from holdfast.features.embedded import EmbeddedColumn
from holdfast.features.encoding import TableEncoder
from holdfast.features.pretrained.embedding import Runner, embed
from holdfast.features.views import Matrix, View
from holdfast.learners.learner import Architecture, Candidate, Fold, Learner, Result
from holdfast.metrics.labels import Classes, LabelKind
from holdfast.model.predictors import Head
from holdfast.tables.numerals import are_answers

# Against the loss summed over rows. The first leaves only the bias, and any zero-shot weights.
_STRENGTHS = (1e6, 1000.0, 100.0, 10.0)
_ITERATIONS = 25
_PROMPTS = ("a photo of a {}.", "a picture of {}.", "{}")
# Logits for a unit of cosine, about as models of both media are trained.
_SHARPNESS = 100.0
_WORDS = re.compile(r"[^\W\d_]{3}")


@dataclass(frozen=True, kw_only=True)
class HeadArchitecture(Architecture):
    steps: int = len(_STRENGTHS)
    reads_embedding: bool = True
    reads_second: bool = False
    # Whether it starts from the zero-shot head, and is drawn towards that in place of 0.
    uses_names: bool = False


class HeadLearner(Learner):
    name = "heads"

    @classmethod
    def supports(cls, algorithm: Algorithm, label_kind: type[LabelKind]) -> bool:
        is_plain = algorithm.reweighting is not None and Need.CONSTRAINTS not in algorithm.needs
        return is_plain and (label_kind is Classes or Need.OFFSETS not in algorithm.needs)

    def suits_data(self) -> bool:
        return bool(self._embedded) and not (self.spec.finetune or self.data.has_masks)

    def architectures(self, algorithm: Algorithm, folds: int) -> list[HeadArchitecture]:
        # With nothing to enforce the algorithms hardly differ, and views matter more.
        if self.is_lean and algorithm.needs & (Need.WEIGHTS | Need.OFFSETS):
            return []
        shapes = [HeadArchitecture(name="embedding")]
        if titles := sorted({_second_title(c) for c, _ in self._embedded if c.second_width}):
            title = " and ".join(titles)
            both = HeadArchitecture(name=f"embedding with {title}", reads_second=True)
            shapes = [both, *shapes, replace(both, name=title, reads_embedding=False)]
        if self._zero_shot is not None:
            shapes.insert(1, HeadArchitecture(name="class names", uses_names=True))
        return shapes

    def settings(
        self, algorithm: Algorithm, architecture: Architecture, alone: bool
    ) -> list[Setting]:
        return [{}]

    def train(
        self, candidates: Sequence[Candidate], folds: Sequence[Fold], progress: Progress
    ) -> Iterator[Result]:
        [candidate] = candidates
        paths = [self._path(candidate, fold) for fold in folds]
        for step, heads in enumerate(zip(*paths, strict=True), 1):
            progress(1 / len(_STRENGTHS))
            if step > 1 or candidate.architecture.uses_names:
                yield Result.of(folds, candidate, step, heads)

    def _path(self, candidate: Candidate, fold: Fold) -> Iterator[Head]:
        shape, train, how = candidate.architecture, fold.train, candidate.algorithm.reweighting
        assert how is not None
        columns = self._columns(shape)
        blocks = [self.data.views[view].matrix[train.rows][:, own] for view, own in columns.items()]
        weights = how.weights(train, np.arange(len(train.rows)))
        start = np.zeros((sum(map(len, columns.values())), train.outputs), np.float32)
        start += self._zero_shot if shape.uses_names and self._zero_shot is not None else 0
        offsets = how.offsets(train, np.arange(len(train.rows))).astype(np.float32)
        offsets += blocks[0] @ start if shape.uses_names else 0.0
        problem = _Problem(blocks, train.targets, weights / weights.mean(), offsets)
        found = np.vstack([0 * start, train.prior.astype(np.float32)])
        for strength in _STRENGTHS:
            found = problem.solved(found, strength)
            parts = dict(zip(columns, problem.by_block(start + found[:-1]), strict=True))
            yield Head(columns, parts, found[-1])

    def _columns(self, shape: HeadArchitecture) -> dict[View, Codes]:
        """The other columns of the table are always read."""
        basic = np.arange(self.features.basic_width)
        if not shape.reads_embedding:
            basic = np.setdiff1d(basic, np.r_[*(span for _, span in self._embedded)])
        second = np.arange(self.data.views["second"].basic_width if shape.reads_second else 0)
        found: dict[View, Codes] = {"scaled": basic, "second": second}
        return {view: own for view, own in found.items() if len(own)}

    @cached_property
    def _embedded(self) -> list[tuple[EmbeddedColumn, slice]]:
        encoder = self.data.encoder
        return encoder.embedded_spans() if isinstance(encoder, TableEncoder) else []

    @cached_property
    def _zero_shot(self) -> Floats | None:
        """[basic features, classes], where the labels are words that the encoder can read.

        It has seen no training domain, so it cannot have learned their shortcuts.
        """
        labels = self.data.label_kind.labels if isinstance(self.data.label_kind, Classes) else [0]
        names = [re.sub(r"[_-]", " ", str(label)).lower() for label in labels]
        if not all(map(_WORDS.search, names)) or are_answers(names):
            return None
        weights = np.zeros((self.features.basic_width, len(names)), np.float32)
        for column, span in self._embedded:
            if column.medium == "image" and len(column.source.media()) > 1:
                # A folder may hold both towers and no tokenizer.
                with suppress(HoldfastError):
                    weights[span] = self._of_names(column, names)
        return weights if weights.any() else None

    def _of_names(self, column: EmbeddedColumn, names: list[str]) -> Floats:
        prompts = [prompt.format(name) for name in names for prompt in _PROMPTS]
        source = replace(column.source, levels=None, middle_width=0)
        vectors = normalize(embed(prompts, source, "text", Runner(self.spec.device, workers=1)))
        vectors = normalize(vectors.reshape(len(names), len(_PROMPTS), -1).mean(axis=1))
        if vectors.shape[1] != len(column.centre):
            raise HoldfastError("The two towers share no space.")
        return _SHARPNESS * column.scale / column.usual_length * (vectors - vectors.mean(axis=0)).T


def _second_title(column: EmbeddedColumn) -> str:
    return "words" if column.words else "pixels" if column.pixel_shape else "middle layer"


@dataclass(frozen=True)
class _Problem:
    """Weighted log-loss or squared error. Parameters are [features and then the bias, outputs]."""

    blocks: list[Matrix]
    targets: np.ndarray
    weights: Floats
    offsets: Floats | float

    def by_block(self, weights: Floats) -> list[Floats]:
        return np.split(weights, np.cumsum([block.shape[1] for block in self.blocks])[:-1])

    def solved(self, start: Floats, strength: float) -> Floats:
        # In these units the penalty is no stiffer than the loss, and L-BFGS needs few steps.
        units = np.full((len(start), 1), (len(self.targets) + strength) ** -0.5)
        units[-1] = len(self.targets) ** -0.5

        def objective(flat: Floats) -> tuple[float, Floats]:
            parameters = (units * flat.reshape(start.shape)).astype(np.float32)
            loss, gradient = self._loss(parameters)
            gradient[:-1] += strength * parameters[:-1]
            penalty = strength / 2 * np.square(parameters[:-1]).sum(dtype=float)
            return loss + penalty, (units * gradient).ravel()

        options = {"maxiter": _ITERATIONS, "maxcor": 5, "ftol": 1e-4}
        best = optimize.minimize(
            objective, (start / units).ravel(), jac=True, method="L-BFGS-B", options=options
        )
        return (units * best.x.reshape(start.shape)).astype(np.float32)

    def _loss(self, parameters: Floats) -> tuple[float, Floats]:
        pairs = zip(self.blocks, self.by_block(parameters[:-1]), strict=True)
        outputs = sum(block @ own for block, own in pairs) + parameters[-1] + self.offsets
        if outputs.shape[1] == 1:
            slopes = outputs - self.targets[:, None]
            losses = slopes[:, 0] ** 2 / 2
        else:
            logs, truth = log_softmax(outputs, axis=1), (np.arange(len(outputs)), self.targets)
            losses, slopes = -logs[truth], np.exp(logs)
            slopes[truth] -= 1
        slopes = (slopes * self.weights[:, None]).astype(np.float32)
        gradient = np.vstack([*(block.T @ slopes for block in self.blocks), slopes.sum(axis=0)])
        return float(losses @ self.weights), gradient
