"""A researcher's task: a folder with `task.json`, a training table and a test table."""

import hashlib
import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import TypeAdapter, ValidationError

from holdfast.base.groups import MISSING, Codes, bin_codes, combine, group_rows
from holdfast.base.seeds import generator
from holdfast.bench.datasets.dataset import Dataset, Rows
from holdfast.bench.folder import Job
from holdfast.bench.problem import HELD_OUT_SHARE, Problem, hold_out
from holdfast.data.metadata import Metadata
from holdfast.data.spec import Roles
from holdfast.errors import HoldfastError, listing, naming, one_of, suggestion, warn
from holdfast.features.attributes import AttributeValues
from holdfast.metrics.goal import WORST_GROUP, Goal
from holdfast.metrics.labels import Classes, Quantity
from holdfast.tables.inputs import as_names, require, respell
from holdfast.tables.labelled import split_labels
from holdfast.tables.reading import read_table

DESCRIPTION = "task.json"

_HIDDEN, _BATCH_SIZE, _STEPS = (128, 128), 256, 1000
_NOTES = ("source", "credit", "licence", "license")


@dataclass(frozen=True)
class Description:
    """The keys of `task.json`."""

    label: str
    task: str = "classification"
    env: str | None = None
    time: str | None = None
    subject: str | None = None
    attributes: dict[str, str] | None = None
    text: list[str] | str | None = None
    # The columns that define a test group.
    groups: list[str] | str | None = None
    # How the test rows differ, in words.
    shift: str | None = None
    # Of the two tables, as the options of `fit`.
    encoding: str | None = None
    separator: str | None = None


@dataclass(frozen=True)
class TaskFolder:
    path: Path
    # Of the three files, so that trials on other data are never taken for these.
    digest: str
    # A metric's JSON key, in place of the label's main one.
    metric: str | None = None

    @classmethod
    def find(cls, path: Path) -> "TaskFolder":
        path = Path(os.path.abspath(path))  # noqa: PTH100 - a link keeps its own name
        return cls(path, _digest(path))

    def aiming_at(self, metric: str) -> "TaskFolder":
        kind = Quantity if _is_regression(_description(self.path / DESCRIPTION)) else Classes
        if (key := Goal.checked(kind, metric, None, None).metric) == WORST_GROUP:
            raise HoldfastError(
                "For the worst group, sweep by accuracy and use table --select worst-class."
            )
        if key in ("accuracy", "rmse"):
            return self
        return replace(self, digest=f"{self.digest}-{key}", metric=key)

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def dataset(self) -> Dataset:
        return _read(self).dataset

    def draw(self, job: Job) -> Problem:
        return _draw(self, job.seed)


@lru_cache(maxsize=1)
def _draw(folder: TaskFolder, seed: int) -> Problem:
    """The seed decides only which rows are held out."""
    problem, rng = _read(folder), generator(seed, "held out")
    held_out = np.zeros(len(problem.domains), dtype=bool)
    for rows in group_rows(problem.domains):
        # Rounding up would take half of a domain of two rows, so a small one rounds at random.
        rounding = rng.random() if len(rows) * HELD_OUT_SHARE < 1 else 0
        held_out[rows] = rng.permutation(len(rows)) + rounding < HELD_OUT_SHARE * len(rows)
    held_out[rng.integers(len(held_out))] |= not held_out.any()
    return replace(
        problem, train_held_out=held_out, test_held_out=hold_out(len(problem.test.y), rng)
    )


@lru_cache(maxsize=1)
def _read(folder: TaskFolder) -> Problem:
    if not folder.digest.startswith(_digest(folder.path)):
        raise HoldfastError(
            f"The files in {folder.path} are not those that the sweep began with. Put the same "
            "ones there, on every machine."
        )
    described = _description(folder.path / DESCRIPTION)
    with naming(folder.path / DESCRIPTION):
        dataset = _dataset(described)
        graph, is_regression = dataset.graph, _is_regression(described)
    assert dataset.roles is not None
    groups = as_names(described.groups) or (graph.label, *(graph.attributes or graph.nuisances))
    declared = [*graph.nuisances, *dataset.roles.names]
    with _reading(path := _table_file(folder.path, "train")):
        train, labels = _labelled(path, described, declared)
        require(train, declared, f"{DESCRIPTION} names")
        kind, y = (Quantity if is_regression else Classes).fit(labels)
        metadata = Metadata.read(graph, [], (kind, y), train)
    with _reading(path := _table_file(folder.path, "test")):
        test, labels = _labelled(path, described, [*train.columns, *groups])
        if len(test) < 2:
            raise HoldfastError("It needs two rows or more: a tenth is set aside for the oracle.")
        test_y, (by_label, _) = kind.read(labels)
        columns = [name for name in groups if name != graph.label]
        require(test, columns, f"{DESCRIPTION} names to group by")
        codes = [_group_codes(test[name], name != graph.env) for name in columns]
    compared = graph.env or dataset.default_domain
    domain = [] if compared is None else [metadata.coded[0][compared] - MISSING]
    return Problem(
        dataset=dataset,
        label_kind=kind,
        goal=Goal(folder.metric),
        train=Rows(train, y, None, {}),
        test=Rows(test, test_y, None, {}),
        nuisances=metadata.nuisances,
        domains=combine(domain, len(y)),
        test_groups=combine([by_label] * (graph.label in groups) + codes, len(test)),
        test_slices=combine(codes, len(test)) if codes else None,
        train_held_out=np.zeros(len(y), dtype=bool),
        test_held_out=np.zeros(len(test), dtype=bool),
    )


def _dataset(described: Description) -> Dataset:
    """With no environment, the subjects are the domains. Neither they nor the time are features."""
    env = described.env or described.subject
    return Dataset(
        build=None,
        shifts=described.attributes or {},
        test_domain=(described.shift or "the task's test file").rstrip("."),
        hidden=_HIDDEN,
        batch_size=_BATCH_SIZE,
        steps=_STEPS,
        same_population=False,
        label=described.label,
        env=env,
        roles=Roles(text=as_names(described.text), subject=described.subject, time=described.time),
    )


def _is_regression(described: Description) -> bool:
    return one_of(described.task, ("classification", "regression"), "task") == "regression"


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Messages name the options of `fit`, which here are keys of the description."""
    try:
        with naming(path):
            yield
    except HoldfastError as error:
        if not (option := re.search("--(encoding|separator|task|time|subject)", error.args[0])):
            raise
        raise HoldfastError(
            f'{error.args[0]} In a task, that is the key "{option[1]}" of {DESCRIPTION}.'
        ) from error


def _labelled(
    path: Path, described: Description, names: Sequence[str]
) -> tuple[pd.DataFrame, pd.Series]:
    rows = read_table(path, described.encoding, described.separator, [described.label, *names])
    table, labels = split_labels(rows, described.label)
    return respell(table, names), labels


def _group_codes(column: pd.Series, may_bin: bool) -> Codes:
    """A blank is a value of its own."""
    values = AttributeValues.read(column, may_bin)
    if values.numbers is not None and (edges := values.edges(None)):
        return bin_codes(values.numbers, edges) - MISSING
    return values.codes - MISSING


def _description(path: Path) -> Description:
    try:
        content = json.loads(path.read_bytes())
        described = TypeAdapter(Description).validate_python(content)
    except ValidationError as error:
        first = error.errors()[0]
        where = repr(first["loc"][0]) if first["loc"] else "content"
        raise HoldfastError(
            f"{path} has no valid {where}: {first['msg'].lower()}. It is an object such as "
            '{"label": "y", "env": "site", "attributes": {"sex": "selected"}}.'
        ) from error
    except ValueError as error:
        raise HoldfastError(f"{path} is not JSON in UTF-8: {error}.") from error
    known = [key.name for key in fields(Description)]
    for key in content.keys() - {*known, *_NOTES}:
        # A misspelt role would train on its column as a feature.
        if get_close_matches(key.casefold(), [*known, "environment"], cutoff=0.75):
            raise HoldfastError(f"{path} has the unknown key {key!r}. {suggestion(key, known)}")
        warn(f"{path} has the key {key!r}, which has no effect. {suggestion(key, known)}")
    return described


def _table_file(folder: Path, stem: str) -> Path:
    found = sorted(path for path in folder.glob(f"{stem}.*") if path.is_file())
    if len(found) != 1:
        what = f"has {listing(path.name for path in found)}" if found else f"has no {stem}.csv.gz"
        raise HoldfastError(
            f"The task {folder} {what}. It needs one table called {stem}, in a format that fit "
            "reads. On Ray, each node needs the folder at this path."
        )
    return found[0]


def _digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in (_table_file(folder, "train"), _table_file(folder, "test"), folder / DESCRIPTION):
        try:
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        except OSError as error:
            raise HoldfastError(f"Cannot read {path}: {error.strerror}.") from error
    return digest.hexdigest()[:16]
