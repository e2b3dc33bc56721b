"""The user's own predictions as a rival."""

from typing import Any

import numpy as np
import pandas as pd

from holdfast.base.groups import Codes, Floats
from holdfast.errors import HoldfastError, listing, naming, warn
from holdfast.metrics.labels import Classes, Predictions
from holdfast.metrics.metric import auc
from holdfast.model.model import Model
from holdfast.tables.cells import factorize, refuse
from holdfast.tables.inputs import as_pandas, on_host, respell
from holdfast.tables.quantities import looks_numeric, to_numbers

_PREDICTION = "prediction"
# Probabilities that were rounded to two places may miss a sum of 1 by this much for each class.
_ROUNDING = 0.005
# Below this AUC, scores are more likely upside down than useless.
_BACKWARDS = 0.45


def read_against(
    against: Any, model: Model, table: pd.DataFrame, truth: np.ndarray, kept: Codes
) -> Predictions:
    """Labels, probabilities or both, for the `kept` rows of `table`, which `truth` is of."""
    with naming("the predictions to compare against"):
        own, kind = _as_frame(against, model), model.label_kind
        if len(own) != len(table):
            raise HoldfastError(
                f"There are {len(own)} rows, but the data has {len(table)}. Give one for each, in "
                "the same order, and in a file under a header."
            )
        own = respell(own, [_PREDICTION, *_probability_names(model)])
        own = _without_labels(_without_keys(own, table, model).iloc[kept], model, truth)
        if not isinstance(kind, Classes):
            return Predictions.of_decisions(kind.read(_prediction(own, model))[0])
        scores = _probabilities(own, model, kind, truth)
        if scores is None:
            return Predictions.of_decisions(kind.read(_prediction(own, model))[0])
        if _PREDICTION in own and own.columns.isin(_probability_names(model)).any():
            return Predictions(scores, kind.read(own[_PREDICTION])[0])
        logits = np.log(scores.clip(min=1e-300))
        return Predictions(scores, model.decide(model.outcome.chosen, logits).decisions)


def _as_frame(against: Any, model: Model) -> pd.DataFrame:
    if isinstance(against := as_pandas(against), pd.DataFrame):
        return against.rename(columns=str)
    values, names = np.asarray(on_host(against)), _probability_names(model)
    if values.ndim == 1 or values.shape[1:] == (1,):
        return pd.DataFrame({_PREDICTION: values.ravel()})
    if values.shape[1:] != (len(names),):
        raise HoldfastError(
            f"The shape is {values.shape}. Pass what the other model's predict or predict_proba "
            "returns."
        )
    return pd.DataFrame(values, columns=names)


def _probability_names(model: Model) -> list[str]:
    kind = model.label_kind
    return [f"probability_{label}" for label in kind.labels] if isinstance(kind, Classes) else []


def _without_keys(own: pd.DataFrame, table: pd.DataFrame, model: Model) -> pd.DataFrame:
    """Columns that the data has too, such as an id, show whether the order is the same."""
    outputs = {_PREDICTION, *_probability_names(model), model.graph.label}
    keys = [name for name in own if name in table and name not in outputs]
    for name in keys:
        texts = (
            np.array([*values, ""])[codes]
            for codes, values in map(factorize, (own[name], table[name]))
        )
        refuse(
            own[name], np.not_equal(*texts), "unlike that row of the data. Keep the data's order"
        )
    return own.drop(columns=keys)


def _without_labels(own: pd.DataFrame, model: Model, truth: np.ndarray) -> pd.DataFrame:
    """Scores are often saved beside the true labels. Alone, that column is the predictions."""
    label = model.graph.label
    if label not in own or len(own.columns) != 2 or _PREDICTION in own:
        return own
    is_truth = np.array_equal(model.label_kind.read(own[label])[0], truth)
    return own.drop(columns=label) if is_truth else own


def _prediction(own: pd.DataFrame, model: Model) -> pd.Series:
    if _PREDICTION in own or len(own.columns) == 1:
        return own[_PREDICTION] if _PREDICTION in own else own.iloc[:, 0]
    wanted = listing([_PREDICTION, *_probability_names(model)], 4)
    raise HoldfastError(
        f"The columns are {listing(own.columns)}. Give a single one, or name them as holdfast "
        f"predict does: {wanted}."
    )


def _probabilities(own: pd.DataFrame, model: Model, kind: Classes, truth: Codes) -> Floats | None:
    """For two classes, one column will do. With no class in its name, it is the positive one's."""
    names = _probability_names(model)
    found = {code: own[name] for code, name in enumerate(names) if name in own}
    if not found and len(names) == 2 and _are_fractions(column := _prediction(own, model)):
        found = {(positive := model.goal.positive_code(kind)): column}
        if auc(truth == positive, to_numbers(column), np.ones(len(truth))) < _BACKWARDS:
            warn(
                "The predictions to compare against are read as the probability of "
                f"{str(kind.labels[positive])!r}, and rank the rows backwards. If they are of the "
                f"other class, name the column {names[1 - positive]!r}."
            )
    if not found:
        return None
    scores = np.full((len(own), len(names)), np.nan)
    for code, column in found.items():
        scores[:, code] = numbers = to_numbers(column)
        refuse(column, ~((numbers >= 0) & (numbers <= 1)), "which is no probability from 0 to 1")
    if len(found) == len(names) - 1:
        scores = np.where(np.isnan(scores), 1 - np.nansum(scores, 1, keepdims=True), scores).clip(0)
    if not (abs(scores.sum(axis=1) - 1) <= _ROUNDING * len(names)).all():
        raise HoldfastError(f"Each row of {listing(names, 4)} must be there, and sum to 1.")
    return scores / scores.sum(axis=1, keepdims=True)


def _are_fractions(column: pd.Series) -> bool:
    return looks_numeric(column) and bool((to_numbers(column) % 1 > 0).any())
