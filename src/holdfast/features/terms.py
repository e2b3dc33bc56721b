"""Counting the terms of texts. No token or run spans a space, so each word is cut up only once."""

import re
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import regex
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

from holdfast.base.groups import Codes

# Scripts that put no space between words: Chinese, Japanese, and Thai with its neighbours.
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Line_Break=SA}\u30fc]"
# There each letter is a token, so that pairs stand for words. A letter keeps its vowel signs.
TOKEN = regex.compile(
    rf"[[\p{{L}}\p{{N}}_]--{UNSPACED}][[\w\p{{N}}]--{UNSPACED}]*|{UNSPACED}\p{{M}}*|[!?]",
    regex.VERSION1,
)

# "words" are what models of format 1 have in place of tokens.
Unit = Literal["tokens", "words", "characters"]
_CUTTERS: dict[Unit, Callable[[str], list[str]]] = {
    "tokens": TOKEN.findall,
    "words": re.compile(r"\w+|[!?]").findall,
    "characters": CountVectorizer(analyzer="char_wb", ngram_range=(3, 5)).build_analyzer(),
}


class Pieces(NamedTuple):
    """Some texts as their pieces, end to end."""

    codes: Codes
    values: np.ndarray
    # How many each text has.
    sizes: Codes

    @classmethod
    def of(cls, lists: Sequence[list[str]]) -> "Pieces":
        codes, values = pd.factorize(np.fromiter(chain.from_iterable(lists), object))
        return cls(codes, values, np.array([*map(len, lists)], int))

    @classmethod
    def words(cls, texts: Sequence[str]) -> "Pieces":
        return cls.of([text.lower().split() for text in texts])

    def counts(self) -> sparse.csr_array:
        """[texts, values]."""
        places = (self.codes.astype(np.int32), np.cumsum([0, *self.sizes], dtype=np.int32))
        ones, shape = np.ones(len(self.codes), np.float32), (len(self.sizes), len(self.values))
        counts = sparse.csr_array((ones, *places), shape)
        counts.sum_duplicates()
        return counts


def count_terms(unit: Unit, words: Pieces) -> tuple[sparse.csr_array, np.ndarray]:
    """[texts, terms], and the terms: runs of characters, or else tokens and their pairs."""
    of_words = Pieces.of([*map(_CUTTERS[unit], words.values)])
    if unit == "characters":
        return words.counts() @ of_words.counts(), of_words.values
    tokens = _within(words, of_words)
    pairs = _pairs(tokens)
    counts = sparse.hstack([tokens.counts(), pairs.counts()], format="csr")
    return counts, np.concatenate([tokens.values, pairs.values])


def _within(words: Pieces, of_words: Pieces) -> Pieces:
    """Each word gives way to its own pieces."""
    sizes = of_words.sizes[words.codes]
    ends = np.append(0, sizes.cumsum())
    shifts = np.repeat(of_words.sizes.cumsum()[words.codes] - ends[1:], sizes)
    by_text = np.diff(ends[np.append(0, words.sizes.cumsum())])
    return Pieces(of_words.codes[np.arange(ends[-1]) + shifts], of_words.values, by_text)


def _pairs(tokens: Pieces) -> Pieces:
    text, kinds = np.repeat(np.arange(len(tokens.sizes)), tokens.sizes), max(len(tokens.values), 1)
    codes, keys = pd.factorize(
        (tokens.codes[:-1] * kinds + tokens.codes[1:])[text[:-1] == text[1:]]
    )
    values = (tokens.values + " ")[keys // kinds] + tokens.values[keys % kinds]
    return Pieces(codes, values, (tokens.sizes - 1).clip(min=0))
