"""The scikit-learn classifier."""

import numbers
import os
import secrets
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from holdfast import evaluation, storage, summary
from holdfast.causal.declaration import GraphSource, declare
from holdfast.causal.dot import to_dot
from holdfast.causal.graph import DEFAULT_ENV, DEFAULT_LABEL, CausalGraph
from holdfast.data.columns import Matrix
from holdfast.data.features import SparseEncoder
from holdfast.data.labels import as_labels, without_label
from holdfast.data.roles import Names, Roles, as_names
from holdfast.data.tables import (
    array_names,
    as_table,
    guide_columns,
    has_names,
    respell,
    side_columns,
)
from holdfast.errors import HoldfastError, listing, one_of
from holdfast.fitting import fit_model
from holdfast.metrics.groups import Evaluation
from holdfast.model import probabilities
from holdfast.options import Options
from holdfast.search.candidates import FAMILIES


class InvariantClassifier(ClassifierMixin, BaseEstimator):
    """A classifier that keeps working when nuisance attributes shift.

    Args:
        shifts: Each attribute's type: "independent", "causal", "confounded" or "selected".
        env: The column that says which environment a row came from.
        graph: Instead of `shifts`: a networkx DiGraph, DOT text or the path of a DOT file.
        label: The label's name in the graph. By default the name of `y`, or else "label".
        anti_causal: The label causes the causal features, rather than the reverse.
        same_population: Environments draw on the same objects; adds a constraint on them.
        text: Columns of prose.
        drop: Columns to ignore.
        keep: Attribute, cause or environment columns to use as features too.
        causes: Columns that say, each for one cause of the label, whether a row has it.
        algorithm: "auto", "multicause" (to learn every cause), "cacm" (the penalty alone), "erm"
            (plain training), or a rival such as "irm". docs/algorithms.md lists them.
        domain: An attribute for a rival to compare across, in place of the environment.
        trials: How many candidates to train, from the head of a fixed list. By default all.
        steps: Training steps for each candidate. By default they suit the model and the rows.
        device: Where to train: "auto" (CUDA if present), "cpu", "cuda" or "cuda:N".
        random_state: The seed. None draws a new one. Global random state is never used.
        verbose: Whether to show progress. By default, in a terminal or notebook.

    Attributes:
        classes_: The sorted labels, in the order of `predict_proba`'s columns.
        constraints_: The derived constraints, each with `attribute` and `given`.
        chosen_: The blend that the search chose.
        shift_accuracy_: The estimated accuracy under shift, or None where none is valid.
        shift_accuracy_interval_: Its 90% interval, or None.
    """

    __metadata_request__fit: ClassVar = {"attributes": True, "env": True}

    def __init__(
        self,
        shifts: Mapping[str, str] | None = None,
        *,
        env: str | None = None,
        graph: GraphSource | None = None,
        label: str | None = None,
        anti_causal: bool = False,
        same_population: bool = False,
        text: Names = None,
        drop: Names = None,
        keep: Names = None,
        causes: Names = None,
        algorithm: str = "auto",
        domain: str | None = None,
        trials: int | None = None,
        steps: int | None = None,
        device: str = "auto",
        random_state: int | np.random.RandomState | None = 0,
        verbose: bool | None = None,
    ) -> None:
        self.shifts = shifts
        self.env = env
        self.graph = graph
        self.label = label
        self.anti_causal = anti_causal
        self.same_population = same_population
        self.text = text
        self.drop = drop
        self.keep = keep
        self.causes = causes
        self.algorithm = algorithm
        self.domain = domain
        self.trials = trials
        self.steps = steps
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, attributes: Any = None, env: Any = None) -> Self:
        """Attributes, causes and the environment are columns of X, or are passed beside it.

        `attributes` holds attributes and causes by name, as a DataFrame or dict, or else
        the values of a single attribute.
        """
        options, table = self._options(), as_table(X)
        labels = as_labels(y, table.shape[0])
        label_column = labels.name if isinstance(labels.name, str) else self.label
        graph = self._graph(label_column, has_env=env is not None)
        label_names = {label_column, self.label, None if self.graph is None else graph.label}
        drop = [name for name in as_names(self.drop) if name not in label_names]
        roles = Roles(as_names(self.text), tuple(drop), as_names(self.keep), as_names(self.causes))
        guides = guide_columns(graph, table, attributes, env, roles.causes)
        names = list(table.columns) if has_names(X) else None
        if names is not None:
            table = respell(table, [*graph.guides, *roles.names, *roles.causes])
            unread = [*graph.guides, *roles.drop, *roles.causes]
            table = without_label(table, labels, label_names, unread)
        model = fit_model(table, labels.rename(graph.label), guides, graph, roles, options)
        width = table.shape[1] if names is None else len(names)
        parameters = self._parameters(graph, roles, options)
        return self._adopt(
            storage.Stored(parameters, width, names, label_column or graph.label, model)
        )

    def predict_proba(self, X: Any) -> np.ndarray:
        """[rows, classes], in the order of `classes_`. Columns are found by name."""
        chunks = self._features(X)
        return probabilities([self._stored.model.outcome.chosen], chunks)[0]

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def evaluate(
        self, X: Any, y: Any, *, by: Names = None, causes: Names = None, attributes: Any = None
    ) -> Evaluation:
        """Accuracy overall and in each group, beside that of the baselines.

        A group is a class with one value of each column in `by`, which defaults to the attributes.
        `causes` are columns that say which causes a row has, and default to those of `fit`.
        Where X lacks those columns, pass them as the DataFrame or dict `attributes`.
        """
        chunks, table, model = self._features(X), as_table(X), self._stored.model
        labels = as_labels(y, table.shape[0]).rename(model.graph.label)
        table = table if has_names(X) else pd.DataFrame(index=range(len(labels)))
        beside = side_columns(
            attributes,
            model.graph,
            len(labels),
            [*as_names(by), *(as_names(causes) or model.causes)],
        )
        table = table.assign(**{name: column.array for name, column in beside.items()})
        return evaluation.evaluate(model, chunks, labels, table, as_names(by), as_names(causes))

    def summary(self) -> str:
        """The constraints, what was chosen, and its estimate beside the baselines'."""
        check_is_fitted(self)
        return summary.as_text(self._stored.model)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write JSON and safetensors. If this is interrupted, a model already there stays whole."""
        check_is_fitted(self)
        storage.write(self._stored, Path(folder))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    def _adopt(self, stored: storage.Stored) -> Self:
        model = stored.model
        self._stored = stored
        self.classes_ = np.array(model.classes, dtype=model.class_type)
        self.constraints_ = list(model.constraints)
        self.chosen_ = summary.as_json(model)["chosen"]
        self.shift_accuracy_ = model.outcome.chosen.estimate.accuracy
        self.shift_accuracy_interval_ = model.outcome.chosen.estimate.interval
        self.n_features_in_ = stored.input_width
        if stored.input_names is not None:
            self.feature_names_in_ = np.array(stored.input_names, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return self

    def _features(self, X: Any) -> Iterator[Matrix]:
        check_is_fitted(self)
        table, names, encoder = as_table(X), self._stored.input_names, self._stored.model.encoder
        if names is None or not has_names(X):
            if table.shape[1] != self.n_features_in_:
                raise HoldfastError(
                    f"X has {table.shape[1]} features, but {type(self).__name__} is expecting "
                    f"{self.n_features_in_} features as input."
                )
            if isinstance(encoder, SparseEncoder):
                return encoder.stream(sparse.csr_array(table, dtype=float))
            table = pd.DataFrame(table.toarray()) if sparse.issparse(table) else table
            table = table.set_axis(names or array_names(table.shape[1]), axis=1)
        return encoder.stream(table)

    def _graph(self, label_column: str | None, has_env: bool) -> CausalGraph:
        if not isinstance(self.env, str | None):
            raise HoldfastError(
                "env names a column. Pass the values to fit, as fit(X, y, env=...)."
            )
        return declare(
            self.shifts,
            self.graph,
            label=self.label or label_column or DEFAULT_LABEL,
            env=self.env or (DEFAULT_ENV if has_env else None),
            anti_causal=self.anti_causal,
            same_population=self.same_population,
        )

    def _options(self) -> Options:
        seed = self.random_state
        if seed is None:
            seed = secrets.randbits(32)
        elif isinstance(seed, np.random.RandomState):
            seed = int(seed.randint(2**31))
        return Options(
            one_of(self.algorithm, FAMILIES, "algorithm"),
            None if self.domain is None else str(self.domain),
            None if self.trials is None else _whole(self.trials, "trials", 1),
            None if self.steps is None else _whole(self.steps, "steps", 1),
            _whole(seed, "The seed", 0),
            str(self.device),
            self.verbose,
        )

    def _parameters(self, graph: CausalGraph, roles: Roles, options: Options) -> dict[str, Any]:
        """The arguments as JSON values that would fit this model again."""
        return self.get_params() | {
            "shifts": None if self.shifts is None else {str(k): v for k, v in self.shifts.items()},
            "label": self.label if self.graph is None else graph.label,
            "graph": None if self.graph is None else to_dot(graph),
            **{role: list(names) or None for role, names in vars(roles).items()},
            "device": options.device,
            "random_state": options.seed,
        }


def load(folder: str | os.PathLike[str]) -> InvariantClassifier:
    """The classifier that `save` or `holdfast fit` wrote. Loading runs no code from the folder."""
    stored = storage.read(Path(folder))
    model = InvariantClassifier()
    if unknown := set(stored.parameters) - set(model.get_params()):
        raise HoldfastError(
            f"The model in {folder} has the options {listing(unknown)}. Upgrade holdfast."
        )
    return model.set_params(**stored.parameters)._adopt(stored)


def _whole(value: object, name: str, least: int) -> int:
    if not isinstance(value, numbers.Integral) or int(value) < least:
        raise HoldfastError(f"{name} must be a whole number, {least} or more, not {value!r}.")
    return int(value)
