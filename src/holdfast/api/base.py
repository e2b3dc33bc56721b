"""What the classifier and the regressor share: their arguments, fitting and saving."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from holdfast.api.arguments import checked_options
from holdfast.base.groups import Floats
from holdfast.causal.declaration import GraphSource, declare
from holdfast.causal.dot import to_dot
from holdfast.causal.graph import DEFAULT_ENV, DEFAULT_LABEL, CausalGraph
from holdfast.data.roles import Names, Roles, as_names
from holdfast.data.spec import Options
from holdfast.diagnostics import evaluation
from holdfast.errors import HoldfastError, noting
from holdfast.features.module_inputs import ModuleRows
from holdfast.features.pretrained.embedding import Runner
from holdfast.metrics.labels import as_labels
from holdfast.model import storage, summary
from holdfast.model.model import Model, Reader, outputs
from holdfast.model.reading import reader
from holdfast.search.fitting import fit_model
from holdfast.tables.inputs import as_table, guide_columns, has_names, respell, side_columns

PathLike = str | os.PathLike[str]


class InvariantEstimator(BaseEstimator):
    __metadata_request__fit: ClassVar = {"attributes": True, "env": True}
    _regression: ClassVar = False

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
        image: Names = None,
        drop: Names = None,
        keep: Names = None,
        causes: Names = None,
        encoder: Names = None,
        finetune: bool = False,
        module: Any = None,
        algorithm: str = "auto",
        domain: str | None = None,
        trials: int | None = None,
        steps: int | None = None,
        learning_rate: float | None = None,
        batch_size: int | None = None,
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
        self.image = image
        self.drop = drop
        self.keep = keep
        self.causes = causes
        self.encoder = encoder
        self.finetune = finetune
        self.module = module
        self.algorithm = algorithm
        self.domain = domain
        self.trials = trials
        self.steps = steps
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, attributes: Any = None, env: Any = None) -> Self:
        """Attributes, causes and the environment are columns of X, or are passed beside it.

        `attributes` holds attributes and causes by name, as a DataFrame or dict, or else
        the values of a single attribute. A Dataset of (input, label) needs no `y`.
        """
        options = checked_options(self.get_params(deep=False), self._regression)
        table, labels, rows = self._labelled(X, y)
        label_column = labels.name if isinstance(labels.name, str) else self.label
        graph = self._graph(label_column, has_env=env is not None)
        label_names = {label_column, self.label, None if self.graph is None else graph.label}
        drop = tuple(name for name in as_names(self.drop) if name not in label_names)
        text, keep, causes, image = map(as_names, (self.text, self.keep, self.causes, self.image))
        roles = Roles(text, drop, keep, causes, image)
        guides = guide_columns(graph, table, attributes, env, roles.causes)
        names = list(table.columns) if has_names(X) else None
        if names is not None:
            table = respell(table, [*graph.guides, *roles.names, *roles.causes])
            table = table.drop(columns=[name for name in label_names if name in table])
        with noting() as notes:
            model = fit_model(
                table, labels.rename(graph.label), guides, graph, roles, options, rows
            )
        model = replace(model, warnings=notes)
        width = table.shape[1] if names is None else len(names)
        parameters = self._parameters(graph, roles, options)
        return self._adopt(
            storage.Stored(parameters, width, names, label_column or graph.label, model)
        )

    def summary(self) -> str:
        """The constraints, what was chosen, and its estimate beside the baselines'."""
        return summary.as_text(self._model)

    def save(self, folder: PathLike) -> None:
        """Write JSON and safetensors. If this is interrupted, a model already there stays whole."""
        check_is_fitted(self)
        storage.write(self._stored, Path(folder))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    @property
    def _model(self) -> Model:
        check_is_fitted(self)
        return self._stored.model

    def _adopt(self, stored: storage.Stored) -> Self:
        self._stored = stored
        self.constraints_ = list(stored.model.constraints)
        self.chosen_ = summary.as_json(stored.model)["chosen"]
        self.n_features_in_ = stored.input_width
        if stored.input_names is not None:
            self.feature_names_in_ = np.array(stored.input_names, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return self

    def _outputs(self, X: Any) -> Floats:
        return outputs([self._model.outcome.chosen], self._reader(X))[0]

    def _reader(self, X: Any) -> Reader:
        check_is_fitted(self)
        # The GPU that trained a saved model may not be here.
        runner = Runner("cpu" if self.device == "cpu" else "auto", self.verbose)
        return reader(self._stored, X, self.module, runner, type(self).__name__)

    def _labelled(self, X: Any, y: Any) -> tuple[Any, pd.Series, ModuleRows | None]:
        """A module's tensors or Dataset come as rows, beside a table with no columns."""
        rows = None if self.module is None or has_names(X) else ModuleRows(X)
        table = as_table(X) if rows is None else pd.DataFrame(index=range(len(rows)))
        labels = as_labels(rows.labels() if rows and y is None else y, table.shape[0])
        return table, labels, rows

    def _evaluate(
        self, X: Any, y: Any, by: Names, causes: Names, attributes: Any, report: PathLike | None
    ) -> Any:
        model, read, (table, labels, _) = self._model, self._reader(X), self._labelled(X, y)
        by, causes, labels = as_names(by), as_names(causes), labels.rename(model.graph.label)
        table = table if has_names(X) else pd.DataFrame(index=range(len(labels)))
        beside = side_columns(
            attributes, model.graph, len(labels), [*by, *(causes or model.causes)]
        )
        table = table.assign(**{name: column.array for name, column in beside.items()})
        if report is None:
            return evaluation.evaluate(model, read, labels, table, by, causes).result

        from holdfast.diagnostics.report import check_report_path, write_report

        check_report_path(Path(report))
        with noting() as notes:
            scored = evaluation.evaluate(model, read, labels, table, by, causes)
        write_report(model, scored, labels, table, notes, Path(report))
        return scored.result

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

    def _parameters(self, graph: CausalGraph, roles: Roles, options: Options) -> dict[str, Any]:
        """The arguments as JSON values that would fit this model again."""
        return self.get_params(deep=False) | {
            "shifts": None if self.shifts is None else {str(k): v for k, v in self.shifts.items()},
            "label": self.label if self.graph is None else graph.label,
            "graph": None if self.graph is None else to_dot(graph),
            **{role: list(names) or None for role, names in vars(roles).items()},
            "encoder": list(options.encoders) or None,
            "module": None,
            "device": options.device,
            "random_state": options.seed,
        }
