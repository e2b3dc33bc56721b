"""A user's scikit-learn estimator as a predictor, and its storage without pickle."""

import re
from dataclasses import dataclass, field
from pydoc import locate
from typing import Any

import numpy as np
import pandas as pd

from holdfast.base.groups import Floats, as_logits
from holdfast.errors import HoldfastError, listing
from holdfast.features.views import Matrix, Views
from holdfast.model.predictors import Predictor

BLANK = "(blank)"
# A class that an estimator rules out, or never saw, keeps this probability.
_LEAST = 1e-6
# Beside those that skops trusts. None of them runs code that a file could choose.
_TRUSTED = (
    "collections.OrderedDict",
    "functools.partial",
    "lightgbm.basic.Booster",
    "lightgbm.sklearn.LGBMClassifier",
    "lightgbm.sklearn.LGBMRegressor",
    "numpy.dtype",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.compose._column_transformer.make_column_selector",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "scipy.interpolate._bsplines.BSpline",
    "sklearn.tree._tree.Tree",
    "sklearn.utils._bunch.Bunch",
    "sklearn.utils.validation.check_array",
)

# Modules that only compute, so that all which they define is trusted too.
_TRUSTED_MODULES = re.compile(
    r"sklearn\.(_loss\.\w+|feature_selection\._(univariate_selection|mutual_info)|"
    r"metrics\._(dist_metrics|scorer|classification|ranking|regression)|model_selection\._split|"
    r"neighbors\._(kd|ball)_tree|neural_network\._stochastic_optimizers)"
)


@dataclass(frozen=True, eq=False)
class EstimatorTable:
    """The raw features as the table that an estimator reads, in the order of the user's own."""

    columns: np.ndarray
    # With none, as for text and images, the estimator gets a matrix.
    names: list[str]
    # The values of each column of categories, by its name.
    categories: dict[str, list[str]]
    # For an estimator that takes only numbers: what stands for a blank in each column.
    # Categories are then one-hot.
    fillings: list[float] | None = None
    # The centre and the scale of each date. As seconds, it would swamp a linear model.
    times: dict[str, tuple[float, float]] = field(default_factory=dict)

    def of(self, raw: Matrix) -> Any:
        matrix = raw[:, self.columns]
        if not self.names:
            return matrix
        table = pd.DataFrame(matrix, columns=self.names)
        for name, values in self.categories.items():
            codes = table[name].fillna(len(values)).astype(int)
            table[name] = pd.Categorical.from_codes(
                codes, [*values, BLANK * (1 + (BLANK in values))]
            )
        if self.fillings is not None:
            pairs = zip(self.names, self.fillings, strict=True)
            table = table.fillna({name: v for name, v in pairs if name not in self.categories})
        for name, (centre, scale) in self.times.items():
            table[name] = (table[name] - centre) / scale
        is_numbers = self.fillings is not None
        return pd.get_dummies(table, prefix_sep="=", dtype=np.float32) if is_numbers else table


@dataclass(frozen=True, eq=False)
class FittedEstimator(Predictor):
    kind = "estimator"
    estimator: Any
    table: EstimatorTable
    # For each of the model's classes, whether the estimator has it. A regression has none.
    has_class: list[bool]

    def outputs(self, views: Views) -> Floats:
        try:
            return self.outputs_of(self.table.of(views["raw"].matrix))
        except (ValueError, TypeError) as error:
            raise HoldfastError(f"The estimator cannot read these rows: {error}") from error

    def outputs_of(self, X: Any) -> Floats:
        if not self.has_class:
            return np.asarray(self.estimator.predict(X), float).reshape(-1, 1)
        outputs = np.full((X.shape[0], len(self.has_class)), np.log(_LEAST))
        if hasattr(self.estimator, "predict_proba"):
            own = np.log(np.clip(self.estimator.predict_proba(X), _LEAST, None))
        else:
            own = as_logits(self.estimator.decision_function(X), sum(self.has_class))
        outputs[:, self.has_class] = own
        return outputs


def packed(estimator: Any) -> np.ndarray:
    """Only what `unpacked` will read."""
    from skops import io

    remedy = "Leave that part out, or keep this model with joblib.dump."
    try:
        content = io.dumps(estimator)
    except Exception as error:
        name = type(estimator).__name__
        raise HoldfastError(f"Cannot save the {name} without pickle: {error}. {remedy}") from error
    if others := [n for n in io.get_untrusted_types(data=content) if not _is_trusted(n)]:
        raise HoldfastError(
            f"Cannot save the estimator: loading it would run the code of {listing(others, 3)}. "
            + remedy
        )
    return np.frombuffer(content, np.uint8)


def unpacked(content: np.ndarray) -> Any:
    from skops import io

    try:
        asked = io.get_untrusted_types(data=content.tobytes())
        return io.loads(content.tobytes(), trusted=[*filter(_is_trusted, asked)])
    except Exception as error:
        raise HoldfastError(
            f"Cannot load the model's estimator: {str(error).strip()[:200]} Install the versions "
            "that saved it, or fit it again."
        ) from error


def _is_trusted(name: str) -> bool:
    module = name.rpartition(".")[0]
    if not _TRUSTED_MODULES.fullmatch(module):
        return name in _TRUSTED
    # A module also holds what it imports.
    return getattr(locate(name), "__module__", None) == module
