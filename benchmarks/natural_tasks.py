"""Task folders with a natural shift, and the like shift within their training rows."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

# Of the training rows, periods, sites or subjects, about this share is held out for development.
DEVELOPMENT_SHARE = 0.25


@dataclass
class NaturalTask:
    train: pd.DataFrame
    test: pd.DataFrame
    label: str
    is_regression: bool
    # The estimator's arguments: shifts, env, time, subject and text.
    declared: dict

    @property
    def features(self) -> list[str]:
        roles = [self.declared[role] for role in ("env", "time", "subject")]
        unread = {self.label, *roles, *self.declared["shifts"]}
        return [name for name in self.train if name not in unread]


def task_names(folder: Path) -> list[str]:
    return sorted(path.parent.name for path in folder.glob("*/task.json"))


def load_task(folder: Path, development: int | None = None) -> NaturalTask:
    """With a `development` seed, the test file is not read."""
    described = json.loads((folder / "task.json").read_text())
    declared = {role: described[role] for role in ("env", "time", "subject", "text")}
    declared["shifts"] = described["attributes"]
    train = pd.read_csv(folder / "train.csv.gz", low_memory=False)
    if development is None:
        test = pd.read_csv(folder / "test.csv.gz", low_memory=False)
    else:
        out = _held_out(train, declared, np.random.default_rng(development))
        train, test = train[~out], train[out]
    return NaturalTask(train, test, described["label"], described["task"] == "regression", declared)


def _held_out(table: pd.DataFrame, declared: dict, rng: np.random.Generator) -> pd.Series:
    if declared["time"]:
        starts = table.groupby(declared["env"] or declared["time"])[declared["time"]]
        start, ordered = starts.transform("min"), sorted(starts.min())
        return start >= ordered[-max(round(DEVELOPMENT_SHARE * len(ordered)), 1)]
    if not (unit := declared["env"] or declared["subject"]):
        return pd.Series(rng.random(len(table)) < DEVELOPMENT_SHARE, table.index)
    shares = table[unit].value_counts(normalize=True).sort_index()
    shares = shares[shares < 0.5].sample(frac=1, random_state=rng)
    return table[unit].isin(shares.index[shares.cumsum() - shares < 0.8 * DEVELOPMENT_SHARE])


def each_domain(
    folder: Path, most_rows: int, most_domains: int
) -> Iterator[tuple[str, NaturalTask]]:
    """Of the training rows: each of the largest sites, or each of the last periods, as the test."""
    task = load_task(folder)
    table, declared = task.train, task.declared
    if not (unit := declared["env"]):
        return
    order = table[unit].value_counts().loc[lambda rows: rows >= 100].index
    if declared["time"]:
        starts = table.groupby(unit)[declared["time"]].min().sort_values()
        order = starts.index[3:][::-1].intersection(order, sort=False)
    for domain in order[:most_domains]:
        is_test = table[unit] == domain
        is_train = table[unit].map(starts) < starts[domain] if declared["time"] else ~is_test
        train, test = (
            rows.sample(min(len(rows), most_rows), random_state=0)
            for rows in (table[is_train], table[is_test])
        )
        yield str(domain), replace(task, train=train, test=test)
