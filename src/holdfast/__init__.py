"""Classifiers that keep working when the data shifts."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from holdfast.algorithms.custom import CustomAlgorithm
    from holdfast.api.auditing import audit
    from holdfast.api.census import load_census
    from holdfast.api.discovering import discover
    from holdfast.api.estimators import InvariantClassifier, InvariantRegressor, load
    from holdfast.api.reweighting import balancing_weights, shift_accuracy
    from holdfast.api.sampling import CellSampler
    from holdfast.api.scoring import shift_scorer
    from holdfast.errors import HoldfastError, HoldfastWarning
    from holdfast.penalties.module import CACMPenalty

__all__ = [
    "CACMPenalty",
    "CellSampler",
    "CustomAlgorithm",
    "HoldfastError",
    "HoldfastWarning",
    "InvariantClassifier",
    "InvariantRegressor",
    "audit",
    "balancing_weights",
    "discover",
    "load",
    "load_census",
    "shift_accuracy",
    "shift_scorer",
]

# Lazy, so that the command starts without torch or scikit-learn.
_HOMES = {
    "CACMPenalty": "penalties.module",
    "CellSampler": "api.sampling",
    "CustomAlgorithm": "algorithms.custom",
    "HoldfastError": "errors",
    "HoldfastWarning": "errors",
    "InvariantClassifier": "api.estimators",
    "InvariantRegressor": "api.estimators",
    "audit": "api.auditing",
    "load_census": "api.census",
    "balancing_weights": "api.reweighting",
    "discover": "api.discovering",
    "load": "api.estimators",
    "shift_accuracy": "api.reweighting",
    "shift_scorer": "api.scoring",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'holdfast' has no attribute {name!r}")
    return getattr(import_module(f"holdfast.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
