"""Synthetic NLP, as in section A.2 of the IMC supplement. The sizes are ours."""

from itertools import product
from string import ascii_lowercase, ascii_uppercase
from typing import NamedTuple

import numpy as np

from holdfast.base.groups import Codes
from holdfast.bench.datasets.causes import Splits, generated, multi_cause
from holdfast.bench.datasets.dataset import Draw

CLASSES = ("class0", "class1", "class2")
CAUSES = ("inv0", "inv1")
LIST_LENGTHS = (2, 200)
WORDS_PER_TEXT = 5
ROWS = (1800, 660, 3000)


class FeatureLists(NamedTuple):
    # For each cause, [classes, words].
    causes: list[np.ndarray]
    regular: np.ndarray


def feature_lists(rng: np.random.Generator) -> FeatureLists:
    """The first thing that a seed draws, so that they can be had without the texts."""
    words = rng.permutation(["".join(pair) for pair in product(ascii_uppercase, ascii_lowercase)])
    *listed, regular = np.split(words, len(CLASSES) * np.cumsum(LIST_LENGTHS))
    return FeatureLists([part.reshape(len(CLASSES), -1) for part in listed], regular)


def _draw(source: Draw) -> Splits:
    rng, lists = source.rng, feature_lists(source.rng)

    def texts(split: int, y: Codes, causes: np.ndarray) -> np.ndarray:
        words = rng.choice(lists.regular, (len(y), WORDS_PER_TEXT))
        for (cause, listed), label in product(enumerate(lists.causes), range(len(CLASSES))):
            rows = np.flatnonzero(causes[:, cause] & (y == label))
            # In turn, so that every split has every word.
            words[rows, cause] = np.resize(rng.permutation(listed[label]), len(rows))
        return np.array([" ".join(text) for text in rng.permuted(words, axis=1)], dtype=object)

    return generated(source, len(CLASSES), ROWS, texts)


SYNTHETIC_NLP = multi_cause(_draw, CAUSES, CLASSES, hidden=(64, 64), steps=1000, embeds_words=True)
