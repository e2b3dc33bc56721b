"""DoWhy's `causal_prediction`, which needs only torch and Lightning of all DoWhy's dependencies."""

import importlib
import importlib.util
import sys
from types import ModuleType

INSTALL = "pip install pytorch-lightning && pip install --no-deps dowhy==0.14"


def is_installed() -> bool:
    return all(map(importlib.util.find_spec, ("dowhy", "pytorch_lightning")))


def module(name: str) -> ModuleType:
    if "dowhy" not in sys.modules:
        # The package is registered but not run: its own __init__ imports everything else.
        sys.modules["dowhy"] = importlib.util.module_from_spec(importlib.util.find_spec("dowhy"))
    return importlib.import_module(f"dowhy.causal_prediction.{name}")


def penalty(logits, y, attribute, envs: int, gamma: float):
    """DoWhy's RBF penalty of a `causal` attribute, on rows in equal runs of each environment."""
    regulariser = module("algorithms.regularization").Regularizer(True, "mmd", "gaussian", gamma)
    total = regulariser.conditional_reg(
        logits.chunk(envs), attribute.chunk(envs), [y.chunk(envs)], envs
    )
    return total / pairs_of(envs)


def pairs_of(envs: int) -> int:
    """What DoWhy divides the paper's sum by."""
    return max(envs * (envs - 1) // 2, 1)
