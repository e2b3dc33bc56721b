import tracemalloc

import numpy as np
import pandas as pd
import pytest
from samples import tied_table
from scipy import sparse

from holdfast import HoldfastError, InvariantClassifier
from holdfast.features import encoding as features
from holdfast.features.encoding import SparseEncoder, TableEncoder


def mixed_table(rows):
    rng = np.random.default_rng(0)
    words = [f"{'abcdefgh'[n % 8] * 3}{n}" for n in range(300)]
    return pd.DataFrame(
        {
            "number": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(size=rows)),
            "kind": rng.choice(["ash", "elm", None], rows),
            "day": pd.date_range("2020-01-01", periods=rows).astype(str),
            "note": [" ".join(rng.choice(words, n)) for n in rng.integers(9, size=rows)],
        }
    )


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix


@pytest.mark.slow
@pytest.mark.parametrize("size", [1, 7, 199])
@pytest.mark.parametrize("text", [[], ["note"]])
def test_chunks_of_any_size_give_the_same_features(size, text, monkeypatch):
    table = mixed_table(200).drop(columns=[] if text else "note")
    encoder = TableEncoder.fit(table, text)
    whole = encoder.views(table)["scaled"]
    monkeypatch.setattr(features, "ROWS_PER_CHUNK", size)
    chunks, joined = (
        [chunk["scaled"].matrix for chunk in encoder.stream(table)],
        encoder.views(table)["scaled"],
    )
    assert {sparse.issparse(chunk) for chunk in (*chunks, joined.matrix)} == {bool(text)}
    assert max(chunk.shape[0] for chunk in chunks) == size
    np.testing.assert_array_equal(np.vstack(list(map(dense, chunks))), dense(whole.matrix))
    np.testing.assert_array_equal(dense(joined.matrix), dense(whole.matrix))


def test_a_sparse_matrix_streams_too(monkeypatch):
    monkeypatch.setattr(features, "ROWS_PER_CHUNK", 3)
    matrix = sparse.csr_array(np.arange(20.0).reshape(10, 2))
    chunks = [chunk["scaled"].matrix for chunk in SparseEncoder.fit(matrix).stream(matrix)]
    np.testing.assert_allclose(sparse.vstack(chunks).toarray(), matrix.toarray() / [18, 19], 1e-6)


def test_a_column_is_read_whole_whatever_the_chunks(monkeypatch):
    monkeypatch.setattr(features, "ROWS_PER_CHUNK", 2)
    encoder = TableEncoder.fit(pd.DataFrame({"x": [1.0, 2.0, 3.0, 4.0]}))

    def encoded(values):
        return encoder.views(pd.DataFrame({"x": values}))["scaled"].matrix

    # Only the last value shows that the first has a decimal comma.
    np.testing.assert_array_equal(encoded(["1,234", "2", "3", "2,5"]), encoded([1.234, 2, 3, 2.5]))
    with pytest.raises(HoldfastError, match=r"[Rr]ow 4\b"):
        encoded(["1", "2", "3", "4 kg"])


@pytest.mark.slow
def test_predicting_never_holds_all_the_features():
    def table(rows):
        return tied_table(rows).assign(code=pd.Categorical(np.arange(rows) % 400))

    train, rows = table(1200), 200_000
    model = InvariantClassifier({"lamp": "causal"}, trials=1, steps=5).fit(train, train.y)
    large = table(rows)
    tracemalloc.start()
    try:
        assert model.predict_proba(large).shape == (rows, 2)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < rows * 400 * 4 / 3
