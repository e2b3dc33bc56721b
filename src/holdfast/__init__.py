"""Classifiers that keep working when the data shifts."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from holdfast.errors import HoldfastError, HoldfastWarning
    from holdfast.estimator import InvariantClassifier, load
    from holdfast.penalties.module import CACMPenalty
    from holdfast.scoring import shift_scorer

__all__ = [
    "CACMPenalty",
    "HoldfastError",
    "HoldfastWarning",
    "InvariantClassifier",
    "load",
    "shift_scorer",
]

# Lazy, so that the command starts without torch or scikit-learn.
_HOMES = {
    "CACMPenalty": "penalties.module",
    "HoldfastError": "errors",
    "HoldfastWarning": "errors",
    "InvariantClassifier": "estimator",
    "load": "estimator",
    "shift_scorer": "scoring",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'holdfast' has no attribute {name!r}")
    return getattr(import_module(f"holdfast.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
