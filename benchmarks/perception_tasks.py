"""The tasks in images and text: each domain in turn as the test, and one constructed tie."""

import tarfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from natural_tasks import NaturalTask

# With the domain that took no part in any choice of design.
TASKS = {
    "pacs": "sketch",
    "aerial_scenes": "scale_4",
    "solar_cells": "mono",
    "dialogue_acts": "media",
    "issue_reports": "opencv",
}
TIED = "pacs_tied"
TEXT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


def trials(
    data: Path, scratch: Path, name: str, encoder: str | None = None, development: bool = False
) -> Iterator[tuple[str, NaturalTask]]:
    """For `development`, the usual test domain is not read."""
    rows = _rows(data, scratch, "pacs" if name == TIED else name)
    declared = {"shifts": {}, "env": "domain", "image": "image", "encoder": encoder}
    if "text" in rows:
        declared |= {"image": None, "text": "text", "encoder": TEXT_ENCODER}
    if name == TIED:
        tied = declared | {"shifts": {"drawn": "selected"}, "env": None}
        yield "reversed", NaturalTask(*_tied(rows), "label", False, tied)
        return
    if development:
        rows = rows[rows.domain != TASKS[name]]
    if "split" in rows:
        out = rows.index % 2 == 0 if development else rows.split != "train"
        splits, rows = {TASKS[name]: out}, rows.drop(columns="split")
    else:
        splits = {domain: rows.domain == domain for domain in sorted(rows.domain.unique())}
    for domain, out in splits.items():
        yield domain, NaturalTask(rows[~out], rows[out], "label", False, declared)


def _rows(data: Path, scratch: Path, name: str) -> pd.DataFrame:
    rows = pd.read_csv(data / name / "rows.csv", keep_default_na=False)
    if "image" not in rows:
        return rows
    if not (scratch / name).exists():
        with tarfile.open(data / name / "images.tar") as archive:
            archive.extractall(scratch / name, filter="data")
    return rows.assign(image=[str(scratch / name / path) for path in rows.image])


def _tied(rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """In training, three classes are drawn 95% of the time and three 5%. The test reverses it."""
    rows = rows.assign(drawn=rows.domain.isin(["cartoon", "sketch"])).drop(columns="domain")
    agrees = rows.drawn == rows.label.isin(sorted(rows.label.unique())[::2])
    rank = rows.groupby(["label", "drawn"]).cumcount()
    is_train = rank < np.where(agrees, 133, 7)
    return rows[is_train], rows[~is_train]
