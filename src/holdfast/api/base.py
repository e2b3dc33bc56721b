"""What the classifier and the regressor share: their arguments, fitting and saving."""

import os
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from copy import copy
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted

from holdfast.api.adaptation import Adaptation
from holdfast.base.groups import Codes, Floats
from holdfast.errors import HoldfastError, listing, naming, noting, quietly, warn
from holdfast.features.module_inputs import ModuleRows
from holdfast.features.pretrained.embedding import Runner
from holdfast.metrics.labels import Classes, Predictions, Quantity
from holdfast.model import storage, summary
from holdfast.model.model import Model, Reader
from holdfast.model.reading import named_table, reader
from holdfast.tables.cells import is_numeric
from holdfast.tables.inputs import (
    Names,
    as_names,
    as_table,
    check_row_order,
    from_records,
    has_names,
    nuisance_columns,
    respell,
    side_columns,
    take_rows,
)
from holdfast.tables.kinds import as_kind, declare_types, warn_of_label_type
from holdfast.tables.labelled import as_labels, counting_weights, read_weights
from holdfast.tables.writing import prediction_table

if TYPE_CHECKING:
    from holdfast.causal.declaration import GraphSource
    from holdfast.diagnostics.evaluation import Streamed
    from holdfast.diagnostics.explaining.explanation import Explanation
    from holdfast.monitoring.check import Check
    from holdfast.tables.sampling import Sample

PathLike = str | os.PathLike[str]


class InvariantEstimator(BaseEstimator):
    __metadata_request__fit: ClassVar = {"attributes": True, "env": True, "sample_weight": True}
    __metadata_request__score: ClassVar = {"attributes": True, "env": True, "sample_weight": True}
    _label_kind: ClassVar[type[Classes | Quantity]]

    def __init__(
        self,
        shifts: Mapping[str, str] | None = None,
        *,
        env: str | None = None,
        graph: "GraphSource | None" = None,
        label: str | None = None,
        anti_causal: bool = False,
        same_population: bool = False,
        text: Names = None,
        image: Names = None,
        types: Mapping[str, str] | None = None,
        drop: Names = None,
        keep: Names = None,
        causes: Names = None,
        subject: str | None = None,
        time: str | None = None,
        metric: str | None = None,
        positive: Any = None,
        miss_cost: float | None = None,
        encoder: Names = None,
        finetune: bool = False,
        estimator: Any = None,
        module: Any = None,
        algorithm: str = "auto",
        domain: str | None = None,
        trials: int | None = None,
        steps: int | None = None,
        learning_rate: float | None = None,
        batch_size: int | None = None,
        device: str = "auto",
        n_jobs: int | None = None,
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
        self.image = image
        self.types = types
        self.drop = drop
        self.keep = keep
        self.causes = causes
        self.subject = subject
        self.time = time
        self.metric = metric
        self.positive = positive
        self.miss_cost = miss_cost
        self.encoder = encoder
        self.finetune = finetune
        self.estimator = estimator
        self.module = module
        self.algorithm = algorithm
        self.domain = domain
        self.trials = trials
        self.steps = steps
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: Any = None,
        attributes: Any = None,
        env: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Train the candidates, and choose among them on held-out rows.

        Args:
            X: A table, an array, a sparse matrix, or a module's inputs.
            y: The labels. A Dataset of (input, label) needs none.
            attributes: Where X lacks them, the attributes, causes, subject and time by name, as a
                DataFrame or dict; or else the values of a single attribute.
            env: Where X lacks it, each row's environment.
            sample_weight: How many rows of the population each row stands for, or the name of the
                column that says so. That column is no feature.
        """
        return self._fit(X, y, attributes, env, sample_weight)

    def _fit(
        self,
        X: Any,
        y: Any,
        attributes: Any,
        env: Any,
        sample_weight: Any,
        sample: "Sample | None" = None,
    ) -> Self:
        """`sample` tells how X was drawn from a file."""
        # Imported here, so that loading a model and predicting need no training code.
        from holdfast.api.arguments import (
            checked_spec,
            label_names,
            stored_arguments,
            without_label,
        )
        from holdfast.base.workers import ONE_BLAS_THREAD
        from holdfast.search.fitting import fit_model

        X = from_records(X, [])
        arguments, (table, labels, rows) = self.get_params(deep=False), self._labelled(X, y)
        check_row_order(X=X, y=y, attributes=attributes, env=env, sample_weight=sample_weight)
        label_column = labels.name if isinstance(labels.name, str) else self.label
        spec = checked_spec(arguments, self._label_kind, label_column, has_env=env is not None)
        graph, roles = spec.graph, spec.roles
        columns = nuisance_columns(graph, table, attributes, env, roles.causes, roles.origins)
        names = list(table.columns) if has_names(X) else None
        of_label = label_names(arguments, graph, label_column)
        weights, weight_column = read_weights(sample_weight, table)
        if sample is not None and sample.weights is not None:
            weights = sample.weights[labels.index].to_numpy() * (1 if weights is None else weights)
            weights /= weights.max()
        if names is not None:
            if weight_column is not None and weight_column not in roles.keep:
                spec = replace(spec, roles=replace(roles, drop=(*roles.drop, weight_column)))
            table = respell(table, [*graph.nuisances, *roles.names, *roles.causes])
            drawn = graph.label if self.graph is not None else None
            table = without_label(
                table, labels, of_label, [self.label, drawn, *as_names(self.drop)]
            )
        columns = {name: as_kind(column, spec.types.get(name)) for name, column in columns.items()}
        if self._label_kind is Classes:
            warn_of_label_type(spec.types, of_label)
        table = declare_types(table, spec.types, [*columns, *of_label])
        inputs, labels = rows or table, labels.rename(graph.label)
        if any(spec.types.get(name) == "category" for name in of_label):
            labels = labels if is_numeric(labels) else as_kind(labels, "category")
        counts = counting_weights(labels, weights) > 0
        if not counts.all():
            kept = np.flatnonzero(counts)
            inputs, labels = take_rows(inputs, kept), labels.iloc[kept].infer_objects()
            weights = None if weights is None else weights[kept]
            columns = {name: column.iloc[kept] for name, column in columns.items()}
        # Cores go to whole jobs, unless the model is the user's own.
        is_own = spec.end_to_end or spec.estimator is not None
        with noting() as notes, nullcontext() if is_own else ONE_BLAS_THREAD:
            if sample is not None and sample.drawn_from:
                warn(
                    f"Training uses {len(labels):,} of the {sample.drawn_from:,} usable rows, "
                    "weighted to stand for them all. With memory to spare, raise --max-rows."
                )
            model = fit_model(spec, inputs, labels, columns, weights)
        stored = storage.Stored(
            parameters=stored_arguments(arguments, replace(spec, roles=roles)),
            input_width=table.shape[1] if names is None else len(names),
            input_names=names,
            label_column=label_column or graph.label,
            model=replace(model, warnings=notes),
            weight_column=weight_column,
            max_rows=None if sample is None else sample.most_rows,
        )
        return self._adopt(stored)

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, attributes: Any = None, env: Any = None
    ) -> float:
        """Accuracy, or R² for a regression, reweighted to remove the declared correlations.

        So a search does not pick the model that relies on them. Where their values are neither in X
        nor in `attributes`, the score is plain, as that of `evaluate` always is.
        """
        from holdfast.api.scoring import shift_weights

        model, X = self._model, from_records(X, self._model.encoder.names)
        check_row_order(X=X, y=y, attributes=attributes, env=env, sample_weight=sample_weight)
        table, labels, _ = self._labelled(X, y)
        weights = self._weights(table, labels, sample_weight)
        kept = np.flatnonzero(weights)
        truth = model.label_kind.read(labels.iloc[kept])[0]
        decisions = self._predictions(X).decisions[kept]
        weights = shift_weights(model, truth, table, attributes, env, weights, must=False)
        if isinstance(model.label_kind, Classes):
            return float(np.average(decisions == truth, weights=weights))
        return float(r2_score(truth, decisions, sample_weight=weights))

    def summary(self) -> str:
        """The constraints, what was chosen, and its estimate beside the baselines'."""
        return summary.as_text(self._model)

    def explain(self, X: Any, y: Any = None, *, rows: Iterable[int] | int = ()) -> "Explanation":
        """The `columns` and `words` that the model uses on these rows, beside ERM's.

        With `y`, and the environment or the time in X, it marks those whose correlation changes.
        `rows` are the positions of those to give `reasons` for.
        """
        from holdfast.diagnostics.explaining.explanation import explain

        asked = [*rows] if isinstance(rows, Iterable) else [rows]
        return explain(self._model, self._reader, self._named(X), y, asked)

    def save(self, folder: PathLike) -> None:
        """Write JSON and safetensors. If this is interrupted, a model already there stays whole."""
        check_is_fitted(self)
        storage.write(self._stored, Path(folder))
        self._name = Path(folder).resolve().name

    def to_onnx(self, path: PathLike, coverage: float | None = None) -> pd.Series:
        """Write one file that predicts with onnxruntime alone. Returns the type of each input.

        With a `coverage`, the file also gives sets as `in_set`, or intervals as `low` and `high`.
        """
        if find_spec("onnx") is None:
            raise HoldfastError("Writing ONNX needs an extra: pip install 'holdfast[onnx]'.")
        from holdfast.export.file import write_onnx

        inputs = write_onnx(self._model, Path(path), coverage)
        return pd.Series(inputs, name="type").rename_axis("input")

    def check(self, X: Any, *, report: PathLike | None = None) -> "Check":
        """With no labels: the columns that have changed, and the likely accuracy on these rows.

        `report` names an HTML file to write.
        """
        from holdfast.diagnostics.pages import check_report_path, write_check_page
        from holdfast.monitoring.check import check

        if report is not None:
            check_report_path(Path(report))
        rows = self._of_population(table := self._named(X))
        result = check(self._model, table if rows is None else table.iloc[rows], self._runner)
        result = replace(result, rows=table.shape[0])
        if report is not None:
            write_check_page(result, Path(report))
        return result

    def adapt(self, X: Any, y: Any = None) -> Adaptation[Self]:
        """A new model that suits these rows, where that is safe. This one stays as it is.

        `y` holds their labels, with None or NaN for a row that has none.
        """
        from holdfast.monitoring.adapt import adapt
        from holdfast.monitoring.labelled import NONE, repaired

        model, table = self._model, self._named(X)
        labels = None if y is None else as_labels(y, np.shape(table)[0])
        check_row_order(X=X, y=y)
        if (rows := self._of_population(table)) is not None:
            table, labels = table.iloc[rows], None if labels is None else labels.iloc[rows]
        found = adapt(model, table, labels, self._reader, self._runner, self.estimator is not None)
        adapted = copy(self)._adopt(replace(self._stored, model=repaired(model, found)))
        method = found.repair.method if found.repair else NONE
        return Adaptation(adapted, method, found.reason, found.figures, found.basis)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    @property
    def _model(self) -> Model:
        check_is_fitted(self)
        return self._stored.model

    def _adopt(self, stored: storage.Stored) -> Self:
        # The name is that of its folder, once it has one.
        self._stored, self._name = stored, ""
        self.constraints_ = list(stored.model.constraints)
        self.chosen_ = summary.as_json(stored.model)["chosen"]
        self.estimates_ = summary.estimate_table(stored.model)
        classes = getattr(stored.model.label_kind, "labels", None)
        names = [f"in_set_{label}" for label in classes] if classes else ["low", "high"]
        self._set_columns = pd.Index(names)
        self.n_features_in_ = stored.input_width
        if stored.input_names is not None:
            self.feature_names_in_ = np.array(stored.input_names, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return self

    def _as_a_rival(self, X: Any, of: "InvariantEstimator") -> pd.DataFrame:
        ours, theirs = (
            (own._stored.label_column, *map(str, getattr(own, "classes_", ["a number"])))
            for own in (of, self)
        )
        if ours != theirs:
            raise HoldfastError(
                f"The model to compare against predicts {theirs[0]!r} ({listing(theirs[1:], 4)}), "
                f"and this one {ours[0]!r} ({listing(ours[1:], 4)}). Compare models of the same "
                "label."
            )
        with naming("the model to compare against"):
            found = self._predictions(X)
        none = pd.DataFrame(index=range(len(found.scores)))
        table = prediction_table(*found, getattr(self, "classes_", None), pd.DataFrame(), none)
        return table.set_axis(X.index) if isinstance(X, pd.DataFrame) else table

    def _predictions(self, X: Any, threshold: float | None = None) -> Predictions:
        record = self._record(X) if threshold is None else None
        found = record and self._stored.model.predict_record(record)
        return found or self._model.predict(self._reader(X), threshold)

    def _sets(self, X: Any, coverage: float) -> pd.DataFrame:
        record = self._record(X)
        found = self._stored.model.sets_of_record(record, coverage) if record else None
        if found is None:
            found = self._model.predict_sets(self._reader(X), coverage)[1]
        return self._set_table(found, X.index if isinstance(X, pd.DataFrame) else None)

    def _set_table(self, sets: np.ndarray, index: pd.Index | None = None) -> pd.DataFrame:
        return pd.DataFrame(sets, index, self._set_columns, copy=False)

    def _record(self, X: Any) -> dict[str, Any] | None:
        """The one row that X is, if the model may read it without a DataFrame."""
        record = X[0] if type(X) is list and len(X) == 1 else X
        is_named = hasattr(self, "_stored") and self._stored.input_names
        return record if isinstance(record, dict) and is_named else None

    def _reader(self, X: Any) -> Reader:
        check_is_fitted(self)
        return reader(self._stored, X, self.module, self._runner, type(self).__name__)

    @property
    def _runner(self) -> Runner:
        # The GPU that trained a saved model may not be here.
        return Runner("cpu" if self.device == "cpu" else "auto", self.verbose, None, self.n_jobs)

    def _named(self, X: Any) -> Any:
        """A table with the names that the model knows its columns by. Other inputs as they are."""
        return named_table(self._stored, X, type(self).__name__) if self.module is None else X

    def _labelled(self, X: Any, y: Any) -> tuple[Any, pd.Series, ModuleRows | None]:
        """A module's tensors or Dataset come as rows, beside a table with no columns."""
        rows = None if self.module is None or has_names(X) else ModuleRows(X)
        table = as_table(X if rows is None else pd.DataFrame(index=range(len(rows))))
        labels = as_labels(rows.labels() if rows and y is None else y, table.shape[0])
        return table, labels, rows

    def _weights(self, table: Any, labels: pd.Series, sample_weight: Any) -> Floats:
        if sample_weight is None and self._stored.weight_column in getattr(table, "columns", ()):
            warn(
                f"The model was trained with the weights {self._stored.weight_column!r}, and these "
                "figures go without them. To use them, pass --weight."
            )
        weights = read_weights(sample_weight, table)[0]
        return counting_weights(labels, weights, getattr(self, "classes_", ()))

    def _of_population(self, table: Any) -> Codes | None:
        """Where rows have training's column of weights, a sample in which all weigh the same."""
        if (name := self._stored.weight_column) not in getattr(table, "columns", ()):
            return None
        weights = read_weights(name, table)[0]
        assert weights is not None
        return np.flatnonzero(np.random.default_rng(0).random(len(table)) < weights)

    def _evaluate(
        self,
        X: Any,
        y: Any,
        by: Names,
        causes: Names,
        attributes: Any,
        sample_weight: Any,
        coverage: float | None,
        against: Any,
        report: PathLike | None,
        streamed: "Streamed | None" = None,
    ) -> Any:
        """Rows that were `streamed` are predicted already, and X needs none of their features."""
        from holdfast.diagnostics import evaluation

        model, X = self._model, from_records(X, self._model.encoder.names)
        read: Any = None if streamed else self._reader(X)
        table, labels, _ = self._labelled(X, y)
        by, causes, labels = as_names(by), as_names(causes), labels.rename(model.graph.label)
        if isinstance(against, InvariantEstimator):
            against = against._as_a_rival(X, self)
        weights = self._weights(table, labels, sample_weight)
        if streamed and streamed.weights is not None:
            weights *= streamed.weights[labels.index].to_numpy() / streamed.weights.max()
        request = evaluation.Request(by, causes, against, weights, coverage)
        table = table if has_names(X) else pd.DataFrame(index=range(len(labels)))
        named = [*by, *(causes or model.causes), *as_names(self.subject), *as_names(self.time)]
        beside = side_columns(attributes, model.graph, len(labels), named)
        check_row_order(
            X=X, y=y, attributes=attributes, against=against, sample_weight=sample_weight
        )
        table = table.assign(**{name: column.array for name, column in beside.items()})
        if report is not None:
            from holdfast.diagnostics.pages import check_report_path

            check_report_path(Path(report))
        with noting() as notes:
            predicted = (
                streamed.predicted if streamed else evaluation.predict(model, read, coverage)
            )
            scored = evaluation.evaluate(model, predicted, labels, table, request)
        if report is None:
            return scored.result

        from holdfast.diagnostics.explaining.explanation import explain, suits_report
        from holdfast.diagnostics.report import write_report

        inputs, uses = streamed.sample if streamed else self._named(X), None
        if streamed:
            notes, labels = [*streamed.notes, *notes], labels[inputs.index]
        if suits_report(model, inputs):
            with quietly():
                uses = explain(model, self._reader, inputs, labels, [])
        source = {"model": self._name, "file": getattr(X, "attrs", {}).get("file")}
        write_report(model, scored, notes, uses, source, Path(report))
        return scored.result
