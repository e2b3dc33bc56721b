"""A problem's texts and images in the form that an algorithm's model reads."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

from holdfast.bench.papers.backbone import Backbone
from holdfast.bench.problem import Problem
from holdfast.features.encoding import TableEncoder

TEXT = "text"


def with_word_features(problem: Problem) -> Problem:
    """Counts of words for a model that embeds them, and otherwise the tf-idf of `fit --text`."""
    train = problem.train.inputs
    if problem.dataset.embeds_words:
        counter = CountVectorizer(analyzer=str.split, dtype=np.float32).fit(train)
        return _mapped(problem, lambda texts: sparse.csr_array(counter.transform(texts)))
    encoder = TableEncoder.fit(text_table(train), [TEXT])
    problem = _mapped(problem, lambda texts: encoder.encode(text_table(texts)).matrix)
    return replace(problem, parts=encoder.parts(text_table(train)))


def with_image_features(problem: Problem, device: torch.device) -> Problem:
    """For a model of columns: the frozen backbone's features, or with none the pixels."""
    if problem.dataset.backbone:
        return _mapped(problem, Backbone(problem.dataset.backbone, device).embed)
    return _mapped(problem, lambda images: images.reshape(len(images), -1) / np.float32(255) - 0.5)


def text_table(texts: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({TEXT: texts})


def _mapped(problem: Problem, change: Any) -> Problem:
    train, test = (
        rows._replace(inputs=change(rows.inputs)) for rows in (problem.train, problem.test)
    )
    return replace(problem, train=train, test=test)
