"""Text as sparse tf-idf: words and word pairs as basic features, runs of characters as extras."""

import unicodedata
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
import regex
from pandas.api.extensions import ExtensionArray
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from holdfast.base.groups import Codes
from holdfast.errors import HoldfastError, warn
from holdfast.tables.cells import BLANKS
from holdfast.tables.values import common_twins

MAX_TERMS = 20_000

# Enough to find the commonest terms. Counting all terms of more rows would take gigabytes.
_ROWS_FOR_VOCABULARY = 50_000
# Scripts that put no space between words: Chinese, Japanese, and Thai with its neighbours.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Line_Break=SA}\u30fc]"
# There each letter is a token, so that pairs stand for words. A letter keeps its vowel signs.
_TOKEN = regex.compile(
    rf"[[\p{{L}}\p{{N}}_]--{_UNSPACED}][[\w\p{{N}}]--{_UNSPACED}]*|{_UNSPACED}\p{{M}}*|[!?]",
    regex.VERSION1,
)

Unit = Literal["tokens", "words", "characters"]
_UNITS: dict[str, dict[str, Any]] = {
    "tokens": {"ngram_range": (1, 2), "tokenizer": _TOKEN.findall, "token_pattern": None},
    # What models of format 1 have in place of tokens.
    "words": {"ngram_range": (1, 2), "token_pattern": r"(?u)\w+|[!?]"},
    "characters": {"analyzer": "char_wb", "ngram_range": (3, 5)},
}


@dataclass(frozen=True)
class Vocabulary:
    unit: Unit
    terms: list[str]
    idf: list[float]

    def __post_init__(self) -> None:
        if not len(self.idf) == len(self.terms) == len(set(self.terms)):
            raise ValueError("not one weight for each term")

    @classmethod
    def fit(cls, unit: Unit, texts: list[str]) -> "Vocabulary":
        counter = CountVectorizer(binary=True, min_df=2, max_features=MAX_TERMS, **_UNITS[unit])
        try:
            documents = np.asarray(counter.fit_transform(texts).sum(axis=0)).ravel()
        except ValueError:  # scikit-learn's way to say that no term is left
            return cls(unit, [], [])
        idf = np.log((1 + len(texts)) / (1 + documents)) + 1
        return cls(unit, counter.get_feature_names_out().tolist(), idf.round(4).tolist())

    def encode(self, texts: list[str]) -> sparse.csr_array:
        if not self.terms:
            return sparse.csr_array((len(texts), 0))
        counter = CountVectorizer(vocabulary=self.terms, dtype=np.float32, **_UNITS[self.unit])
        counts = sparse.csr_array(counter.transform(texts))
        counts.data = (1 + np.log(counts.data)) * np.array(self.idf, np.float32)[counts.indices]
        return normalize(counts, copy=False)


@dataclass(frozen=True)
class TextColumn:
    name: str
    words: Vocabulary
    characters: Vocabulary
    kind: Literal["text"] = "text"

    @classmethod
    def fit(cls, column: pd.Series) -> "TextColumn":
        cells = column.array[_sample(len(column))]
        texts = as_texts(cells)
        if pair := common_twins(pd.Series(cells[np.array([not text for text in texts])]), str):
            warn(
                f"The text column {column.name!r} has both {pair[0]!r} and {pair[1]!r}, which both "
                "count as blank, as they do to pandas. If they differ, write another word."
            )
        words, characters = Vocabulary.fit("tokens", texts), Vocabulary.fit("characters", texts)
        if not words.terms and not characters.terms:
            raise HoldfastError(
                f"No two rows of the text column {column.name!r} have a word or part of one in "
                "common. Check that it holds the text, or leave it out."
            )
        return cls(str(column.name), words, characters)

    @property
    def widths(self) -> tuple[int, int]:
        return len(self.words.terms), len(self.characters.terms)

    def read(self, column: pd.Series) -> ExtensionArray:
        return column.array

    def encode(self, cells: ExtensionArray) -> tuple[sparse.csr_array, sparse.csr_array]:
        texts = self._texts(cells)
        return self.words.encode(texts), self.characters.encode(texts)

    def raw(self, cells: ExtensionArray) -> sparse.csr_array:
        return self.words.encode(self._texts(cells))

    def word_numbers(self) -> Codes:
        """[2, basic features]: the first and the last word of each, numbered from 0."""
        words = [term.split(" ") for term in self.words.terms]
        ends = np.array([word[end] for end in (0, -1) for word in words], dtype=object)
        return pd.factorize(ends)[0].reshape(2, -1)

    def _texts(self, cells: ExtensionArray) -> list[str]:
        return as_texts(cells, reads_na=self.words.unit == "words")


def count_words(text: str) -> int:
    """Roughly, where a script has no spaces."""
    return len(text.split()) + len(regex.findall(_UNSPACED, text)) // 3


def _sample(rows: int) -> Codes:
    return np.sort(np.random.default_rng(0).permutation(rows)[:_ROWS_FOR_VOCABULARY])


def as_texts(cells: ExtensionArray, reads_na: bool = False) -> list[str]:
    """With "" for a blank. Models of format 1 read one that is written N/A as words."""
    filled = np.where(cells.isna(), "", np.asarray(cells.astype(object)))
    texts = [unicodedata.normalize("NFKC", str(text)) for text in filled]
    return texts if reads_na else ["" if t.strip().lower() in BLANKS else t for t in texts]


def words_of(text: str) -> list[str]:
    """In lower case, as a vocabulary has them."""
    return _TOKEN.findall(text.lower())


def without_word(text: str, word: str) -> str:
    return _TOKEN.sub(lambda found: "" if found[0].lower() == word else found[0], text)
