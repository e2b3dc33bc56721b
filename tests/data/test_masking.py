import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from holdfast.data.masking import ImageMasks, PartMasks
from holdfast.features.encoding import TableEncoder
from holdfast.features.views import Parts


def masked(matrix, parts=None, strength=1.0, seed=0):
    rng, y = np.random.default_rng(seed), np.arange(matrix.shape[0]) % 2
    masks = PartMasks.fit(parts or Parts.of_matrix(matrix), matrix, y, rng)
    return masks.hide(matrix, strength, rng)


@pytest.mark.parametrize("parts", [1, 3, 9])
def test_any_k_parts_are_all_hidden_in_one_row_of_k_plus_one(parts):
    hidden = masked(np.ones((20_000, 12), np.float32)) == 0
    assert hidden[:, :parts].all(axis=1).mean() == pytest.approx(1 / (parts + 1), abs=0.02)


@given(st.integers(0, 1000), st.floats(0, 1))
def test_sparse_and_dense_rows_get_the_same_masks_and_stay_unchanged(seed, strength):
    matrix = sparse.random_array((30, 8), density=0.4, format="csr", rng=seed)
    dense, parts = matrix.toarray(), Parts.of_matrix(matrix)
    found = masked(dense, parts, strength, seed)
    np.testing.assert_array_equal(masked(matrix, parts, strength, seed).toarray(), found)
    np.testing.assert_array_equal(matrix.toarray(), dense)
    assert ((found == 0) | (found == dense)).all()


def test_a_hidden_word_takes_its_pairs_and_a_hidden_column_all_its_features():
    ages = np.random.default_rng(0).normal(size=600) ** 3
    table = pd.DataFrame({"age": ages, "note": ["red fox runs", "red hen runs"] * 300})
    encoder = TableEncoder.fit(table, ["note"])
    matrix, basic = encoder.views(table)["scaled"]
    shown = masked(matrix, encoder.parts(table)) != 0
    term = dict(zip(encoder.columns[1].words.terms, shown[:, 1:basic].T, strict=True))
    assert 0.3 < term["red"].mean() < 0.7
    assert (term["red fox"] == (term["red"] & term["fox"])).all()
    curve = slice(basic, basic + len(encoder.columns[0].knots) - 1)
    assert (shown[:, curve] == (shown[:, :1] & (matrix[:, curve] != 0))).all()


def test_columns_that_vary_together_within_a_class_are_hidden_together():
    rng, sign = np.random.default_rng(0), np.arange(4000)[:, None] % 2 * 2 - 1
    own, common = rng.normal(size=(4000, 40)), rng.normal(size=(4000, 2)).repeat(20, axis=1)

    def one_cause_whole(noise):
        hidden = masked((3 * sign + noise).astype(np.float32)) == 0
        return (hidden[:, :20].all(axis=1) & ~hidden[:, 20:].any(axis=1)).mean()

    assert one_cause_whole(own) < 0.001
    assert one_cause_whole(own + 2 * common) > 0.06


@pytest.mark.parametrize("shape", [(20, 30), (20, 30, 3)])
def test_an_image_loses_one_side(shape):
    images = np.random.default_rng(0).integers(256, size=(400, *shape), dtype=np.uint8)
    changed = ImageMasks().hide(images, 0.5, np.random.default_rng(0)) != images
    changed = changed.reshape(400, 20, 30, -1).any(axis=3)
    share = changed.mean(axis=(1, 2))
    assert (share > 0).mean() == pytest.approx(0.5, abs=0.06)
    assert 0.28 < share[share > 0].min() < share.max() <= 0.8
    corners = changed[:, [0, 0, -1, -1], [0, -1, 0, -1]]
    assert corners.sum(axis=1).max() == 2
    assert corners.mean(axis=0) == pytest.approx([0.25] * 4, abs=0.06)
