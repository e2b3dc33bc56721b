"""Text as sparse tf-idf: words and word pairs as basic features, runs of characters as extras."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import regex
from pandas.api.extensions import ExtensionArray
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from holdfast.base.groups import Codes
from holdfast.errors import HoldfastError, warn
from holdfast.tables.cells import BLANKS, common_twins

# Scripts that put no space between words: Chinese, Japanese, and Thai with its neighbours.
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Line_Break=SA}\u30fc]"
# There each letter is a token, so that pairs stand for words. A letter keeps its vowel signs.
TOKEN = regex.compile(
    rf"[[\p{{L}}\p{{N}}_]--{UNSPACED}][[\w\p{{N}}]--{UNSPACED}]*|{UNSPACED}\p{{M}}*|[!?]",
    regex.VERSION1,
)

# "words" are runs of letters in any script. Only stored models have them.
Unit = Literal["tokens", "words", "characters"]
_CUTTERS: dict[Unit, Callable[[str], list[str]]] = {
    "tokens": TOKEN.findall,
    "words": re.compile(r"\w+|[!?]").findall,
    "characters": CountVectorizer(analyzer="char_wb", ngram_range=(3, 5)).build_analyzer(),
}

MAX_TERMS = 20_000

# Enough to find the commonest terms. Counting all terms of more rows would take gigabytes.
_ROWS_FOR_VOCABULARY = 50_000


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


@dataclass(frozen=True)
class Vocabulary:
    unit: Unit
    terms: list[str]
    idf: list[float]

    def __post_init__(self) -> None:
        if not len(self.idf) == len(self.terms) == len(set(self.terms)):
            raise ValueError("not one weight for each term")

    @classmethod
    def fit(cls, unit: Unit, words: Pieces) -> "Vocabulary":
        counts, terms = count_terms(unit, words)
        documents = np.bincount(counts.indices, minlength=len(terms))
        # Not a Series by term: NumPy would find the word __array_interface__ as its attribute.
        repeated = sorted(np.flatnonzero(documents > 1).tolist(), key=terms.__getitem__)
        order = np.array(repeated, int)
        kept = order[np.sort(np.argsort(-documents[order], kind="stable")[:MAX_TERMS])]
        idf = np.log((1 + len(words.sizes)) / (1 + documents[kept])) + 1
        return cls(unit, terms[kept].tolist(), idf.round(4).tolist())

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self.terms, object)

    def encode(self, words: Pieces) -> sparse.csr_array:
        if not self.terms:
            return sparse.csr_array((len(words.sizes), 0))
        counts, terms = count_terms(self.unit, words)
        places = self._index.get_indexer(pd.Index(terms, object))
        known = np.flatnonzero(places >= 0)
        counts = counts[:, known]
        columns = places[known].astype(np.int32)[counts.indices]
        weights = (1 + np.log(counts.data)) * np.array(self.idf, np.float32)[columns]
        shape = len(words.sizes), len(self.terms)
        return normalize(sparse.csr_array((weights, columns, counts.indptr), shape), copy=False)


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
                "count as missing, as they do to pandas. If they differ, write another word."
            )
        split = Pieces.words(texts)
        words, characters = Vocabulary.fit("tokens", split), Vocabulary.fit("characters", split)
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
        split = self._split(cells)
        return self.words.encode(split), self.characters.encode(split)

    def raw(self, cells: ExtensionArray) -> sparse.csr_array:
        return self.words.encode(self._split(cells))

    def word_numbers(self) -> Codes:
        """[2, basic features]: the first and the last word of each, numbered from 0."""
        words = [term.split(" ") for term in self.words.terms]
        ends = np.array([word[end] for end in (0, -1) for word in words], dtype=object)
        return pd.factorize(ends)[0].reshape(2, -1)

    def _split(self, cells: ExtensionArray) -> Pieces:
        return Pieces.words(as_texts(cells, reads_na=self.words.unit == "words"))


def count_words(text: str) -> int:
    """Roughly, where a script has no spaces."""
    return len(text.split()) + len(regex.findall(UNSPACED, text)) // 3


def _sample(rows: int) -> Codes:
    return np.sort(np.random.default_rng(0).permutation(rows)[:_ROWS_FOR_VOCABULARY])


def as_texts(cells: ExtensionArray, reads_na: bool = False) -> list[str]:
    """With "" for a blank. With `reads_na`, one that is written N/A stays words."""
    filled = np.where(cells.isna(), "", np.asarray(cells.astype(object)))
    texts = [unicodedata.normalize("NFKC", str(text)) for text in filled]
    return texts if reads_na else ["" if t.strip().lower() in BLANKS else t for t in texts]


def words_of(text: str) -> list[str]:
    """In lower case, as a vocabulary has them."""
    return TOKEN.findall(text.lower())


def without_word(text: str, word: str) -> str:
    return TOKEN.sub(lambda found: "" if found[0].lower() == word else found[0], text)
