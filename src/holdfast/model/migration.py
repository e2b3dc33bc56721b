"""The content of an older `model.json` as the current format has it."""

from typing import Any


def migrate(body: dict[str, Any], version: int) -> None:
    """In place. A field that an older version lacks takes its default, which is the old rule."""
    if version < 2:
        _to_version_2(body["model"])


def _to_version_2(model: dict[str, Any]) -> None:
    classes = {"labels": model.pop("classes"), "dtype": model.pop("class_type")}
    quantity = model.pop("target", None)
    model["label_kind"] = quantity or classes
    outcome = model["outcome"]
    outcome["left_out"] = outcome["columns"][0] if outcome["method"] == "leave-out" else None
    for ensemble in (outcome["chosen"], *outcome["baselines"].values()):
        ensemble["class_bias"] = ensemble.pop("tilt")
        old = ensemble["estimate"]
        value, interval = old.pop("accuracy"), old.pop("interval")
        rmse, rmse_interval = old.pop("rmse", None), old.pop("rmse_interval", None)
        if quantity and rmse is not None:
            # It was in standard deviations of the label.
            value = quantity["spread"] * rmse
            interval = rmse_interval and [quantity["spread"] * end for end in rmse_interval]
        old |= {"value": value, "interval": interval, "masked": old.pop("masked_accuracy", None)}
