"""The rules of older formats, all of them. Each becomes a value in a field of today's format."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from holdfast.features.number_column import LARGEST

Record = dict[str, Any]

# The field by which each kind of predictor was known, before it had a name.
_KINDS = {
    "columns": "dense",
    "packed": "forest",
    "head": "tuned",
    "classifier": "binned",
    "inner": "rescaled",
}


def migrate(body: Record, version: int) -> None:
    """In place."""
    if version < 2:
        _to_version_2(body["model"])
    if version < 3:
        _to_version_3(body["model"])


def _to_version_2(model: Record) -> None:
    """Format 1 has no reference rows for `check`, and read text and images by simpler rules.

    Those rules still go with the values that it stored: a vocabulary of "words", and an encoder's
    `rules`.
    """
    classes = {"labels": model.pop("classes"), "dtype": model.pop("class_type")}
    quantity = model.pop("target", None)
    model["label_kind"] = quantity or classes
    outcome = model["outcome"]
    outcome["left_out"] = outcome["columns"][0] if outcome["method"] == "leave-out" else None
    for ensemble in _ensembles(model):
        ensemble["class_bias"] = ensemble.pop("tilt")
        old = ensemble["estimate"]
        value, interval = old.pop("accuracy"), old.pop("interval")
        rmse, rmse_interval = old.pop("rmse", None), old.pop("rmse_interval", None)
        if quantity and rmse is not None:
            # It was in standard deviations of the label.
            value = quantity["spread"] * rmse
            interval = rmse_interval and [quantity["spread"] * end for end in rmse_interval]
        old |= {"value": value, "interval": interval, "masked": old.pop("masked_accuracy", None)}


def _to_version_3(model: Record) -> None:
    model["nuisances"] = model.pop("guides")
    # That marks a model that was first saved in format 1.
    model["outcome"]["interval_is_of_mean"] = not model["outcome"]["chosen"].get("other_estimates")
    for ensemble in _ensembles(model):
        # The label's recent level was a second bias.
        if level := ensemble.pop("level", None):
            ensemble["class_bias"] = np.add(ensemble["class_bias"] or 0.0, level).tolist()
        for member in ensemble["members"]:
            for predictor in member["predictors"]:
                _name_kinds(predictor)
    for column in model["encoder"].get("columns", []):
        if column["kind"] == "category":
            # In format 1, Y did not stand for yes.
            column.setdefault("takes_synonyms", False)
            column |= {"had_rare": bool(column.pop("rare", ())), "takes_lookalikes": False}
        elif column["kind"] == "embedded":
            column["source"]["rules"] = 2 if column["source"].get("recipe") else 1
        elif column["kind"] == "date":
            # There the clock was that of UTC, and 69 stood for 1969.
            column.setdefault("clock", None)
            column.setdefault("last_year", 2068)
        elif column["kind"] == "number" and not column.get("notation"):
            # In format 1 a point was always decimal, and so was a comma if training's were.
            ends = column["knots"] or [-LARGEST, LARGEST]
            mark = ".," if column.get("decimal_comma") else "."
            column["notation"] = {"mark": mark, "unit": "", "low": ends[0], "high": ends[-1]}
        for number in [column] if column["kind"] == "number" else column.get("parts", []):
            number.pop("decimal_comma", None)
            # Trees read a blank as the mean.
            number["filling"] = number["centre"]


def _name_kinds(predictor: Record) -> None:
    field = next((field for field in _KINDS if field in predictor), "")
    predictor["kind"] = _KINDS[field]
    if field == "packed":
        predictor["columns"] = np.arange(predictor.pop("width"))
        # The trees of format 1 read the networks' features.
        predictor.setdefault("view", "scaled")
    elif field != "columns":
        _name_kinds(predictor[field])


def _ensembles(model: Record) -> Iterator[Record]:
    yield model["outcome"]["chosen"]
    yield from model["outcome"]["baselines"].values()
