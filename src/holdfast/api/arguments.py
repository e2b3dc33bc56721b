"""An estimator's arguments as a checked `Spec`, and as they are saved."""

import math
import numbers
import secrets
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.utils import get_tags

from holdfast.algorithms.lookup import checked_name
from holdfast.algorithms.presets import FIT
from holdfast.base.groups import MISSING, combine, count, is_grouped
from holdfast.causal.declaration import declare
from holdfast.causal.dot import to_dot
from holdfast.causal.graph import DEFAULT_ENV, DEFAULT_LABEL, CausalGraph
from holdfast.data.spec import Roles, Spec
from holdfast.errors import HoldfastError, listing, one_of
from holdfast.metrics.goal import Goal
from holdfast.metrics.labels import Classes, Quantity
from holdfast.tables.cells import factorize, is_numeric
from holdfast.tables.inputs import Names, as_names, as_table, check_row_order
from holdfast.tables.kinds import checked_types
from holdfast.tables.labelled import as_labels
from holdfast.tables.quantities import looks_numeric, to_numbers

_LISTED_ROLES = ("text", "image", "drop", "keep", "causes")


def checked_spec(
    arguments: Mapping[str, Any],
    label_kind: type[Classes | Quantity],
    label_column: str | None,
    has_env: bool,
) -> Spec:
    """`label_column` is the name that the labels came with. `has_env`: values came beside X."""

    def optional(name: str) -> int | None:
        return None if arguments[name] is None else whole_number(arguments[name], name, 1)

    seed, rate = arguments["random_state"], arguments["learning_rate"]
    if seed is None:
        seed = secrets.randbits(32)
    elif isinstance(seed, np.random.RandomState):
        seed = int(seed.randint(2**31))
    if rate is not None and not (isinstance(rate, numbers.Real) and 0 < float(rate) < math.inf):
        raise HoldfastError(f"The learning rate must be a number above 0, not {rate!r}.")
    workers = arguments["n_jobs"]
    if workers is not None and not (isinstance(workers, numbers.Integral) and workers):
        raise HoldfastError(f"n_jobs is a number of workers, or -1 for all, not {workers!r}.")
    graph = _graph(arguments, label_column, has_env)
    of_label = label_names(arguments, graph, label_column)
    roles = Roles(
        **{role: as_names(arguments[role]) for role in _LISTED_ROLES},
        subject=_one_column(arguments, "subject", of_label),
        time=_one_column(arguments, "time", of_label),
    )
    spec = Spec(
        graph=graph,
        roles=replace(roles, drop=tuple(name for name in roles.drop if name not in of_label)),
        label_kind=label_kind,
        goal=Goal.checked(
            label_kind, arguments["metric"], arguments["positive"], arguments["miss_cost"]
        ),
        algorithm=checked_name(arguments["algorithm"], FIT),
        domain=None if arguments["domain"] is None else str(arguments["domain"]),
        types=checked_types(arguments["types"]),
        trials=optional("trials"),
        steps=optional("steps"),
        seed=whole_number(seed, "The seed", 0),
        device=str(arguments["device"]),
        workers=workers and int(workers),
        verbose=arguments["verbose"],
        encoders=as_names(arguments["encoder"]),
        finetune=bool(arguments["finetune"]),
        module=arguments["module"],
        estimator=arguments["estimator"],
        learning_rate=None if rate is None else float(rate),
        batch_size=optional("batch_size"),
    )
    _check_combination(spec, arguments)
    return spec


def label_names(arguments: Mapping[str, Any], graph: CausalGraph, column: str | None) -> set[str]:
    """All that X may call the label."""
    drawn = None if arguments["graph"] is None else graph.label
    return {name for name in (column, arguments["label"], drawn) if name is not None}


def without_label(
    table: pd.DataFrame, labels: pd.Series, names: set[str], declared: Collection[object]
) -> pd.DataFrame:
    """A column of `y`'s name goes if `y` was made from it, or if the user has `declared` it."""
    found = [name for name in names if name in table]
    for name in found:
        if name not in declared and not _follows(labels, table[name]):
            raise HoldfastError(
                f"y is called {name!r}, as is a column of X with other values. If that is a "
                f"feature, pass y.rename('target'); and else drop={name!r}."
            )
    return table.drop(columns=found)


def labelled_table(X: Any, y: Any, drop: Names, caller: str) -> tuple[pd.DataFrame, pd.Series]:
    """X without the label's column, and the labels under a name."""
    if not isinstance(table := as_table(X), pd.DataFrame):
        raise HoldfastError(f"{caller} needs a DataFrame or an array, not a sparse matrix.")
    labels = as_labels(y, len(table))
    check_row_order(X=X, y=y)
    label = labels.name if isinstance(labels.name, str) else DEFAULT_LABEL
    return without_label(table, labels, {label}, as_names(drop)), labels.rename(label)


def label_kind_of(task: str) -> type[Classes | Quantity]:
    is_number = one_of(task, ("classification", "regression"), "task") == "regression"
    return Quantity if is_number else Classes


def _follows(labels: pd.Series, column: pd.Series) -> bool:
    """Whether the labels are a recoding of the column, or rise or fall with it."""
    (y, _), (x, _) = factorize(labels), factorize(column)
    known = (x != MISSING) & (y != MISSING)
    x, y = x[known], y[known]
    if count(combine([x, y], len(x))) > count(x):
        return False
    if count(x) <= max(len(x) / 2, count(y)) and not (count(x) == len(x) and is_numeric(column)):
        return True
    if not looks_numeric(column):
        return False
    order = np.argsort(to_numbers(column)[known], kind="stable")
    if not looks_numeric(labels):
        return is_grouped(y[order])
    steps = np.diff(to_numbers(labels)[known][order])
    return bool((steps >= 0).all() or (steps <= 0).all())


def stored_arguments(arguments: Mapping[str, Any], spec: Spec) -> dict[str, Any]:
    """The arguments as JSON values that would fit this model again."""
    shifts, is_drawn = arguments["shifts"], arguments["graph"] is not None
    return {
        # The workers are the machine's, and do not change the model.
        **{name: value for name, value in arguments.items() if name != "n_jobs"},
        "shifts": None if shifts is None else {str(name): kind for name, kind in shifts.items()},
        "label": spec.graph.label if is_drawn else arguments["label"],
        "graph": to_dot(spec.graph) if is_drawn else None,
        **{role: list(getattr(spec.roles, role)) or None for role in _LISTED_ROLES},
        "encoder": list(spec.encoders) or None,
        "module": None,
        "estimator": None if spec.estimator is None else clone(spec.estimator),
        "miss_cost": spec.goal.miss_cost,
        "device": spec.device,
        "random_state": spec.seed,
        "types": dict(spec.types) or None,
    }


def whole_number(value: object, name: str, least: int) -> int:
    if not isinstance(value, numbers.Integral) or int(value) < least:
        raise HoldfastError(f"{name} must be a whole number, {least} or more, not {value!r}.")
    return int(value)


def _one_column(arguments: Mapping[str, Any], role: str, of_label: set[str]) -> str | None:
    name = arguments[role]
    if not isinstance(name, str | None):
        raise HoldfastError(
            f"{role} names one column. Where X lacks it, pass its values to fit under that name, "
            "as fit(X, y, attributes={name: values})."
        )
    if name in of_label:
        raise HoldfastError(f"{name!r} is named as the label and as the {role}. Give it one role.")
    return name


def _graph(arguments: Mapping[str, Any], label_column: str | None, has_env: bool) -> CausalGraph:
    if not isinstance(arguments["env"], str | None):
        raise HoldfastError("env names a column. Pass the values to fit, as fit(X, y, env=...).")
    return declare(
        arguments["shifts"],
        arguments["graph"],
        label=arguments["label"] or label_column or DEFAULT_LABEL,
        env=arguments["env"] or (DEFAULT_ENV if has_env else None),
        anti_causal=arguments["anti_causal"],
        same_population=arguments["same_population"],
    )


def _check_combination(spec: Spec, arguments: Mapping[str, Any]) -> None:
    if spec.roles.causes and spec.label_kind is not Classes:
        raise HoldfastError("Causes are balanced within classes, so regression takes none.")
    if not spec.end_to_end and (spec.learning_rate or spec.batch_size):
        raise HoldfastError(
            "The learning rate and the batch size are for --finetune, or a module. The built-in "
            "models have their own: leave them out."
        )
    if spec.estimator is not None:
        _check_estimator(spec)
    beside = [name for name in ("text", "image", "encoder") if as_names(arguments[name])]
    if spec.module is not None and (beside or spec.finetune):
        raise HoldfastError(
            f"A module reads X as it is, so {listing(beside or ['finetune'])} cannot take effect. "
            "Leave out one of the two."
        )


def _check_estimator(spec: Spec) -> None:
    estimator, is_classifier = spec.estimator, spec.label_kind is Classes
    if spec.end_to_end:
        raise HoldfastError(
            "An estimator cannot go with a module or fine-tuning. Give one of them."
        )
    if isinstance(estimator, type) or not all(hasattr(estimator, n) for n in ("fit", "get_params")):
        raise HoldfastError(
            f"estimator takes a scikit-learn one, such as LGBMClassifier(), not {estimator!r}."
        )
    has_scores = any(hasattr(estimator, name) for name in ("predict_proba", "decision_function"))
    # A stack shows its methods only once it is fitted.
    has_scores |= (
        isinstance(estimator, BaseEstimator) and get_tags(estimator).estimator_type == "classifier"
    )
    if has_scores != is_classifier:
        wanted = (
            "a classifier with predict_proba or decision_function"
            if is_classifier
            else "a regressor"
        )
        raise HoldfastError(f"The estimator must be {wanted}, unlike {type(estimator).__name__}.")
