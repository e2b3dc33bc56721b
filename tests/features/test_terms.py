from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer

from holdfast.features.text import TOKEN, Pieces, Vocabulary, count_terms

PEERS = {
    "tokens": {"ngram_range": (1, 2), "tokenizer": TOKEN.findall, "token_pattern": None},
    "words": {"ngram_range": (1, 2), "token_pattern": r"(?u)\w+|[!?]"},
    "characters": {"analyzer": "char_wb", "ngram_range": (3, 5)},
}


@pytest.mark.parametrize("unit", PEERS)
@given(texts=st.lists(st.text("aaB c\n\u00a0,!'1\u00e9\u0130\u03a3\u4e2d\u0e31"), min_size=1))
def test_the_counts_are_those_of_scikit_learn(unit, texts):
    counts, terms = count_terms(unit, Pieces.words(texts))
    cut = CountVectorizer(**PEERS[unit]).build_analyzer()
    for text, row in zip(texts, counts.toarray(), strict=True):
        assert {t: n for t, n in zip(terms, row, strict=True) if n} == Counter(cut(text))


def test_a_word_that_numpy_looks_up_is_a_word():
    words = Pieces.words(["fails __array_interface__", "__array_interface__ works"])
    assert Vocabulary.fit("tokens", words).terms == ["__array_interface__"]
