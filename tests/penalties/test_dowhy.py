import peer
import pytest
import steps
import torch

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not peer.is_installed(), reason=f"needs DoWhy: {peer.INSTALL}"),
]


@pytest.mark.parametrize("shape", steps.SHAPES, ids=str)
def test_the_rbf_penalty_and_its_gradient_are_dowhys(shape):
    torch.manual_seed(0)
    assert steps.disagreement(shape) < 1e-12
