"""A researcher's own algorithm: one loss function, as the parts that the loop calls."""

import inspect
import math
import numbers
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from holdfast.algorithms.algorithm import Algorithm
from holdfast.algorithms.batches import even_domains, even_groups, plain
from holdfast.algorithms.needs import Need
from holdfast.algorithms.space import Choice
from holdfast.algorithms.stack import Objective, Outputs, Stack, row_losses
from holdfast.errors import HoldfastError, listing, one_of
from holdfast.tables.inputs import Names, as_names

_NEEDS = {
    "classes": Need.CLASSES,
    "domains": Need.DOMAINS,
    "groups": Need.GROUPS,
    "features": Need.HIDDEN_LAYER,
}
# What holdfast itself draws or records for every trial.
RESERVED = ("learning_rate", "weight_decay", "dropout", "l2", "kernel", "seed", "trial", "step")


class Batch(NamedTuple):
    """One training step, as a loss sees it. Tensors have the rows first."""

    # Logits as [rows, classes], or [rows, 1] for a standardised numeric label.
    outputs: Tensor
    y: Tensor
    # Each row's cross-entropy, or half its squared error.
    losses: Tensor
    # What the last layer reads.
    features: Tensor
    # Codes from 0 up. A group is a class with one value of each attribute.
    domain: Tensor
    group: Tensor
    # The balancing weights, or 1 where there is nothing to balance.
    weights: Tensor
    # The share of the steps that is done.
    progress: float
    # Whatever the loss keeps from step to step. It is empty at the start of each trial.
    state: dict[str, Any]


class CustomAlgorithm:
    """Your own training loss. Name the object as `--algorithm package.module:name`.

    Args:
        loss: Called as `loss(batch, **hyperparameters)` at each step; returns one number.
        hyperparameters: For each, the numbers to search. The first is its default.
        needs: Any of "domains" or "groups" (batches then hold as many rows of each), "features"
            (the model has a hidden layer) and "classes" (it is not for regression).

    Examples:
        >>> from holdfast import CustomAlgorithm
        >>> def loss(batch, power):
        ...     return (batch.weights**power * batch.losses).mean()
        >>> tempered = CustomAlgorithm(loss, hyperparameters={"power": [1.0, 0.5]})
    """

    def __init__(
        self,
        loss: Callable[..., Tensor],
        *,
        hyperparameters: Mapping[str, Sequence[float]] | None = None,
        needs: Names = None,
    ) -> None:
        listed = {name: _listed(name, values) for name, values in (hyperparameters or {}).items()}
        space = {
            n: Choice(float(values[0]), tuple(map(float, values))) for n, values in listed.items()
        }
        is_whole = {n: all(isinstance(v, numbers.Integral) for v in listed[n]) for n in listed}
        try:
            inspect.signature(loss).bind(None, **space)
        except TypeError as error:
            raise HoldfastError(
                f"The loss must be a function of a batch and of {listing(space) or 'no more'}: "
                f"{error}."
            ) from error
        needed = Need.NOTHING
        for name in as_names(needs):
            needed |= _NEEDS[one_of(name, _NEEDS, "need")]
        by_domain = even_domains if Need.DOMAINS in needed else plain
        self._loss = loss
        self._record = Algorithm(
            needs=needed,
            batches=even_groups if Need.GROUPS in needed else by_domain,
            objective=partial(_objective, loss, is_whole),
            space=space,
        )


def _listed(name: str, values: Any) -> list[Any]:
    if name in RESERVED:
        raise HoldfastError(f"holdfast has a hyperparameter {name!r} of its own. Rename yours.")
    listed = list(values) if isinstance(values, Iterable) else [values]
    if not listed or not all(isinstance(v, numbers.Real) and math.isfinite(v) for v in listed):
        raise HoldfastError(
            f"The hyperparameter {name!r} must be a list of numbers, as in [1, 0.1, 10], not "
            f"{values!r}."
        )
    return listed


def _objective(
    loss: Callable[..., Tensor], is_whole: Mapping[str, bool], stack: Stack
) -> Objective:
    """A hyperparameter that was listed as whole numbers reaches the loss as an int."""
    by_row = [
        stack.resident(a) for a in (stack.train.domain, stack.train.group, stack.train.weights)
    ]
    states: list[dict[str, Any]] = [{} for _ in stack.settings]

    def objective(outputs: Outputs) -> Tensor:
        tensors = [
            outputs.logits,
            outputs.y,
            row_losses(outputs.logits, outputs.y),
            outputs.features,
        ]
        tensors += [values.take(outputs.rows) for values in by_row]
        losses = []
        for trial, (setting, state) in enumerate(zip(stack.settings, states, strict=True)):
            parts: list[Any] = [tensor[trial] for tensor in tensors]
            batch = Batch._make([*parts, outputs.step / stack.steps, state])
            values = {name: float(setting[name]) for name in is_whole}
            own = {n: int(v) if is_whole[n] and v.is_integer() else v for n, v in values.items()}
            losses.append(_called(loss, batch, own))
        return torch.stack(losses)

    return objective


def _called(loss: Callable[..., Tensor], batch: Batch, setting: Mapping[str, Any]) -> Tensor:
    try:
        value = loss(batch, **setting)
    except Exception as error:
        raise HoldfastError(f"The algorithm's loss failed. {described(error)}") from error
    if not isinstance(value, Tensor) or value.numel() != 1 or not value.requires_grad:
        found = f"the shape {tuple(value.shape)}" if isinstance(value, Tensor) else repr(value)[:60]
        raise HoldfastError(
            "The algorithm's loss must return a tensor of one number that has a gradient, such as "
            f"batch.losses.mean(). It returned {found}."
        )
    return value.reshape(())


def described(error: Exception) -> str:
    """The error, and the first line of the user's own code on the way to it."""
    frames = traceback.extract_tb(error.__traceback__)[1:]
    own = next((f for f in frames if "importlib" not in f.filename), None)
    place = f" (line {own.lineno} of {own.filename})" if own else ""
    return f"{type(error).__name__}: {str(error).rstrip('.')}{place}."
