"""What a benchmark dataset is: its rows, its causal graph, and how its paper trains on it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from holdfast.base.groups import Codes
from holdfast.causal.graph import CausalGraph, from_shifts
from holdfast.data.spec import Roles

LABEL, ENV = "label", "env"


class Rows(NamedTuple):
    # Float32 as [rows, columns], texts as [rows], bytes as [rows, height, width(, colours)], or a
    # task's table.
    inputs: Any
    y: np.ndarray
    # The class that the causal features point to, where it is known. No invariant model beats it.
    causal: Codes | None
    # The attributes and the environment.
    codes: Mapping[str, Codes]
    # For a multi-cause dataset: which are present, as [rows, causes].
    causes: np.ndarray | None = None
    # Which rows validate, where that is not a random tenth.
    validates: np.ndarray | None = None


class Draw(NamedTuple):
    """All that the rows depend on."""

    rng: np.random.Generator
    # Where the files are. None means the download cache.
    folder: Path | None = None
    # In place of the paper's rates: how often the attribute follows the label in training.
    tie: float | None = None
    # In place of the dataset's own: the share of training rows that have a single cause.
    single_cause: float | None = None


@dataclass(frozen=True)
class Dataset:
    # Gives the rows of each training domain, then those of the test domain. A task has files.
    build: Callable[[Draw], list[Rows]] | None
    shifts: Mapping[str, str]
    test_domain: str
    hidden: tuple[int, ...]
    # Over all training domains.
    batch_size: int
    steps: int
    # Changes whenever the rows or the network do, so that no sweep mixes the two.
    revision: str | None = None
    # As in DomainBed's MLP, the last hidden layer has no ReLU.
    linear_features: bool = False
    # As in DoWhy's, hidden layers start by Xavier's rule for a ReLU, with biases of 0.
    xavier: bool = False
    # Settings that the paper fixes for this dataset.
    fixed: Mapping[str, float | str] = field(default_factory=dict)
    # Settings whose default and range are not the usual ones: (default, low, high), log-uniform.
    ranges: Mapping[str, tuple[float, float, float]] = field(default_factory=dict)
    # Names for the input columns, where some of them are attributes.
    columns: tuple[str, ...] = ()
    has_images: bool = False
    # For images: a pretrained network, in place of the small convolutional one.
    backbone: str | None = None
    # For texts: whether the network has an embedding for each word, or reads tf-idf.
    embeds_words: bool = False
    same_population: bool = True
    anti_causal: bool = False
    # For a multi-cause dataset, the names of its causes and classes.
    causes: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()
    # Whether algorithms may know which causes a training row has, unless the user says otherwise.
    annotated: bool = False
    label: str = LABEL
    env: str | None = ENV
    # For a task's table, which is read and searched as `fit` does it: the roles of its columns.
    roles: Roles | None = None

    @property
    def is_of_cacm(self) -> bool:
        """Whether it is one of that paper's, and so trains as its code does."""
        return self.roles is None and not self.causes

    @property
    def default_domain(self) -> str | None:
        """The attribute that algorithms compare across where there is no environment."""
        return next(iter(self.shifts), None) if self.env is None else None

    @property
    def graph(self) -> CausalGraph:
        return from_shifts(
            self.shifts,
            label=self.label,
            env=self.env,
            anti_causal=self.anti_causal,
            same_population=self.same_population,
        )


def join(domains: list[Rows]) -> Rows:
    """One set of rows, with the environment numbered in order."""

    def joined(field: str) -> Any:
        parts = [getattr(rows, field) for rows in domains]
        return None if parts[0] is None else np.concatenate(parts)

    codes = {name: np.concatenate([d.codes[name] for d in domains]) for name in domains[0].codes}
    env = np.repeat(np.arange(len(domains)), [len(rows.y) for rows in domains])
    arrays = {field: joined(field) for field in Rows._fields if field != "codes"}
    return Rows(codes={**codes, ENV: env}, **arrays)


def rates(source: Draw, first: float, second: float, test: float) -> tuple[float, float, float]:
    return (first, second, test) if source.tie is None else (source.tie, source.tie, test)


def moved(values: Codes, count: int, share: float, rng: np.random.Generator) -> Codes:
    """With probability `share`, a value becomes one of the others below `count`."""
    others = (values + rng.integers(1, count, len(values))) % count
    return np.where(rng.random(len(values)) < share, others, values)
