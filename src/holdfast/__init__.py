"""Classifiers that keep working when the data shifts."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from holdfast.errors import HoldfastError, HoldfastWarning
    from holdfast.estimators.classifier import InvariantClassifier
    from holdfast.estimators.loading import load
    from holdfast.estimators.regressor import InvariantRegressor
    from holdfast.penalties.module import CACMPenalty
    from holdfast.reweighting import balancing_weights, shift_accuracy
    from holdfast.sampling import CellSampler
    from holdfast.scoring import shift_scorer

__all__ = [
    "CACMPenalty",
    "CellSampler",
    "HoldfastError",
    "HoldfastWarning",
    "InvariantClassifier",
    "InvariantRegressor",
    "balancing_weights",
    "load",
    "shift_accuracy",
    "shift_scorer",
]

# Lazy, so that the command starts without torch or scikit-learn.
_HOMES = {
    "CACMPenalty": "penalties.module",
    "CellSampler": "sampling",
    "HoldfastError": "errors",
    "HoldfastWarning": "errors",
    "InvariantClassifier": "estimators.classifier",
    "InvariantRegressor": "estimators.regressor",
    "balancing_weights": "reweighting",
    "load": "estimators.loading",
    "shift_accuracy": "reweighting",
    "shift_scorer": "scoring",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'holdfast' has no attribute {name!r}")
    return getattr(import_module(f"holdfast.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
