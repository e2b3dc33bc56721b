"""Labels as codes, and back in the user's own values."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d

from holdfast.base.groups import Codes
from holdfast.errors import HoldfastError, listing, warn
from holdfast.tables.inputs import on_host
from holdfast.tables.values import is_numeric, refuse, spelling, warn_of_lookalikes

MAX_CLASSES = 1000


def as_labels(y: Any, rows: int) -> pd.Series:
    """A Series of the labels, named as `y` is, if it has a name."""
    if y is None:
        raise HoldfastError("This requires y to be passed, but the target y is None.")
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    # NumPy would turn a NaN among strings into the class "nan".
    if isinstance(y, pd.api.extensions.ExtensionArray) or (isinstance(y, list) and np.ndim(y) == 1):
        y = pd.Series(y)
    if not isinstance(y, pd.Series):
        array = column_or_1d(on_host(y), warn=True)
        y = pd.Series(array, dtype=object if array.dtype.kind in "OSU" else None)
    if len(y) != rows:
        raise HoldfastError(f"X has {rows} rows, but y has {len(y)} labels.")
    return y


def encode_labels(labels: pd.Series) -> tuple[Codes, np.ndarray]:
    """Each row's code, and the sorted classes."""
    _refuse_blanks(labels)
    try:
        classes, codes = np.unique(labels.astype(object).to_numpy(), return_inverse=True)
    except TypeError as error:
        raise HoldfastError(
            f"Unknown label type: {labels.name!r} mixes text and numbers. Use one or the other."
        ) from error
    classes = pd.Series(classes, dtype=object).infer_objects().to_numpy()
    if is_numeric(labels):
        classes = classes.astype(labels.to_numpy().dtype)
    if classes.dtype.kind == "f":
        refuse(labels, np.isinf(classes)[codes], "an infinite value. Leave such rows out")
        refuse(
            labels,
            (classes % 1 != 0)[codes],
            "so it looks continuous (Unknown label type). Use --task regression "
            "(InvariantRegressor in Python), or cut it into named classes",
        )
    elif classes.dtype.kind not in "biu" and not all(isinstance(c, str) for c in classes):
        raise HoldfastError(
            f"Unknown label type: {labels.name!r} must hold text, whole numbers or booleans."
        )
    if len(classes) < 2:
        raise HoldfastError(
            f"The label {labels.name!r} has only one class, {listing(classes)}. "
            "Training needs rows of at least two."
        )
    if len(classes) > min(MAX_CLASSES, max(len(labels) / 2, 25)):
        raise HoldfastError(
            f"The label {labels.name!r} has {len(classes)} classes in {len(labels)} rows. The "
            f"limit is {MAX_CLASSES}, with two rows each on average. Is it the right column? "
            "For a quantity, use --task regression (InvariantRegressor in Python, or floats for "
            "balancing_weights)."
        )
    warn_of_twins(classes, "are separate classes")
    warn_of_lookalikes(labels.name, list(map(str, classes)))
    return codes, classes


def match_labels(labels: pd.Series, classes: Sequence[object]) -> tuple[Codes, list[str]]:
    """Codes into the model's classes, then into any labels that it never saw; and their names."""
    _refuse_blanks(labels)
    names = [str(value) for value in classes]
    code_of = {_key(name): code for code, name in enumerate(names)}
    code_of |= {name: code for code, name in enumerate(names)}
    rows, distinct = pd.factorize(labels.astype(str))
    codes = []
    for text in distinct:
        codes.append(
            code_of[text] if text in code_of else code_of.setdefault(_key(text), len(names))
        )
        if codes[-1] == len(names):
            names.append(text)
    if unseen := names[len(classes) :]:
        message = f"The labels {listing(unseen)} are not among the classes {listing(classes)}."
        if min(codes) >= len(classes):
            raise HoldfastError(f"{message} Spell them as in training.")
        warn(f"{message} Their rows count as wrong.")
    return np.array(codes)[rows], names


def warn_of_twins(labels: Iterable[object], fate: str) -> None:
    seen: dict[str, str] = {}
    for label in map(str, labels):
        if (first := seen.setdefault(_key(label), label)) != label:
            warn(f"The labels {first!r} and {label!r} differ only in spelling. They {fate}.")
            return


def _refuse_blanks(labels: pd.Series) -> None:
    blank = labels.isna() | labels.astype(object).isin([""])
    refuse(labels, blank.to_numpy(), "a blank label. Leave such rows out")


def _key(label: str) -> str:
    return (spelling(label) or label).casefold()
