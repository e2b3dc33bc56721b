"""The papers' arrays, images and texts as encoders' inputs."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

from holdfast.base.devices import resolve_device
from holdfast.base.groups import Floats
from holdfast.bench.datasets.dataset import Dataset
from holdfast.bench.papers.images import Backbone
from holdfast.bench.problem import Problem
from holdfast.features.encoding import TableEncoder
from holdfast.features.views import Encoder, Parts, Views
from holdfast.tables.inputs import array_names

TEXT = "text"


@dataclass(frozen=True)
class ArrayEncoder:
    """Rows or images as they are: the papers' networks get no scaling."""

    names: list[str]

    def views(self, inputs: pd.DataFrame | np.ndarray) -> Views:
        return Views.of(np.ascontiguousarray(inputs))

    def parts(self, inputs: pd.DataFrame | np.ndarray) -> Parts | None:
        return None if inputs.ndim > 2 else Parts.of_matrix(inputs)


class WordCounts:
    """For a network that has an embedding for each word."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.names = [TEXT]
        self._counter = CountVectorizer(analyzer=str.split, dtype=np.float32).fit(table[TEXT])

    def views(self, inputs: pd.DataFrame) -> Views:
        return Views.of(sparse.csr_array(self._counter.transform(inputs[TEXT])))

    def parts(self, inputs: pd.DataFrame) -> Parts:
        return Parts.of_matrix(self.views(inputs)["scaled"].matrix)


def as_inputs(rows: Any, dataset: Dataset, as_table: bool) -> pd.DataFrame | np.ndarray:
    if isinstance(rows, pd.DataFrame):
        return rows
    if rows.ndim == 1:
        return pd.DataFrame({TEXT: rows})
    if dataset.columns or as_table:
        return pd.DataFrame(rows, columns=dataset.columns or array_names(rows.shape[1]))
    return rows


def paper_encoder(dataset: Dataset, inputs: pd.DataFrame | np.ndarray) -> Encoder:
    """Texts get counts of words for a model that embeds them, or else the tf-idf of `fit`."""
    if TEXT not in getattr(inputs, "columns", ()):
        return ArrayEncoder(list(dataset.columns))
    return WordCounts(inputs) if dataset.embeds_words else TableEncoder.fit(inputs, [TEXT])


@lru_cache(maxsize=1)
def with_image_features(problem: Problem, device: str) -> Problem:
    """For a model of columns: the frozen backbone's features, or with none the pixels."""
    backbone = problem.dataset.backbone
    embed = Backbone(backbone, resolve_device(device)).embed if backbone else _pixels
    train, test = (
        rows._replace(inputs=embed(rows.inputs)) for rows in (problem.train, problem.test)
    )
    return replace(problem, train=train, test=test)


def _pixels(images: np.ndarray) -> Floats:
    return images.reshape(len(images), -1) / np.float32(255) - 0.5
