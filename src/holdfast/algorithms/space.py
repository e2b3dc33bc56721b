"""Search spaces: each hyperparameter's default, and the distribution of other trials' values."""

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass

from holdfast.base.seeds import generator


@dataclass(frozen=True)
class Hyperparameter:
    default: float
    _: KW_ONLY
    # Whether it shapes the optimiser or the loop, so that the trials of a stack must agree on it.
    shared: bool = False

    def draw(self, seed: int, name: str, number: int) -> float:
        raise NotImplementedError


@dataclass(frozen=True)
class Choice(Hyperparameter):
    values: tuple[float, ...]

    def draw(self, seed: int, name: str, number: int) -> float:
        """Values are dealt from shuffled decks, so that even a few trials see them all."""
        deck, card = divmod(number, len(self.values))
        return float(generator(seed, name, deck).permutation(self.values)[card])


@dataclass(frozen=True)
class Uniform(Hyperparameter):
    low: float
    high: float

    def draw(self, seed: int, name: str, number: int) -> float:
        return _rounded(generator(seed, name, number).uniform(self.low, self.high))


@dataclass(frozen=True)
class LogUniform(Hyperparameter):
    low: float
    high: float

    def draw(self, seed: int, name: str, number: int) -> float:
        exponent = generator(seed, name, number).uniform(math.log(self.low), math.log(self.high))
        return _rounded(math.exp(exponent))


Space = Mapping[str, Hyperparameter]
# A value for each hyperparameter.
Setting = Mapping[str, float | str]

# The ranges that several algorithms share in Table 20 of the CACM paper.
LEARNING_RATES = (1e-2, 1e-3, 1e-4, 1e-5)
PENALTIES = (0.1, 1.0, 10.0, 100.0)
GAMMA = Choice(1e-2, (1e-2, 1e-4, 1e-6), shared=True)
WEIGHT_DECAY = LogUniform(0.0, 1e-6, 1e-2)
# 10, 100 and 1,000 of the paper's 5,000 steps.
WARM_UP = Choice(0.2, (0.002, 0.02, 0.2), shared=True)


def draw_setting(space: Space, seed: int, trial: int) -> dict[str, float]:
    """Trial 0 has the defaults. A value depends on its name, not on the rest of the space."""
    return {
        name: hyperparameter.draw(seed, name, trial - 1) if trial else hyperparameter.default
        for name, hyperparameter in space.items()
    }


def _rounded(value: float) -> float:
    """Three digits, so that a printed setting is the whole of it."""
    return float(f"{value:.3g}")
