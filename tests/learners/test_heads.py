import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge

from holdfast.learners.heads import _Problem

RNG = np.random.default_rng(0)
X, WEIGHTS = RNG.normal(size=(300, 6)).astype("f"), RNG.uniform(0.5, 2, 300)


@pytest.mark.parametrize("classes", [1, 3])
def test_a_head_on_dense_and_sparse_blocks_is_scikit_learns(classes):
    scores = X[:, :classes] + RNG.normal(size=(300, classes))
    y = scores[:, 0] if classes == 1 else scores.argmax(axis=1)
    problem = _Problem([X[:, :4], sparse.csr_array(X[:, 4:])], y, WEIGHTS, 0.0)
    found = problem.solved(np.zeros((7, classes), "f"), 10.0)
    peer = (Ridge(10) if classes == 1 else LogisticRegression(C=0.1)).fit(X, y, WEIGHTS)
    np.testing.assert_allclose(found[:-1].T.squeeze(), peer.coef_, atol=0.02)
