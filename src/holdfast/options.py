"""The checked options of one fit."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    algorithm: str
    domain: str | None
    trials: int | None
    steps: int | None
    seed: int
    device: str
    verbose: bool | None
