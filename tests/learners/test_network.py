from dataclasses import replace

import numpy as np
import pytest
import torch
from samples import tied_task
from scipy import sparse
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from holdfast.algorithms import ALGORITHMS
from holdfast.algorithms.cacm import PUBLISHED_CACM
from holdfast.features.encoding import Features
from holdfast.learners import loop
from holdfast.learners.learner import Candidate, Fold
from holdfast.learners.networks.gathering import gather
from holdfast.learners.networks.learner import NetworkLearner
from holdfast.learners.networks.sparse import bag_product, sparse_product
from holdfast.learners.networks.stacked import StackedNetwork
from holdfast.search.candidates import LINEAR, MLP

TASK = tied_task(400, classes=3)
SPARSE_TASK = replace(TASK, features=Features(sparse.csr_array(TASK.features.matrix), 2))
FOLDS = [Fold(np.arange(200), np.arange(200, 400)), Fold(np.arange(200, 400), np.arange(200))]
SHORT_MLP = replace(MLP, steps=20, checkpoints=(1.0,))

cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def train(task, candidates, folds=FOLDS, device="cpu"):
    return list(NetworkLearner(0, torch.device(device))(task, candidates, folds))


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=cuda)])
@pytest.mark.parametrize("task", [TASK, SPARSE_TASK], ids=["dense", "sparse"])
def test_balanced_linear_trials_are_scikit_learns_weighted_logistic_regression(task, device):
    everything = Fold(np.arange(400), np.arange(400))
    candidates = [Candidate("balanced", LINEAR, {"l2": l2}) for l2 in (10.0, 100.0)]
    for result in train(task, candidates, [everything], device):
        peer = LogisticRegression(C=1 / result.candidate.setting["l2"])
        peer.fit(TASK.features.matrix, TASK.y, sample_weight=TASK.tie.weights)
        expected = peer.predict_proba(TASK.features.matrix)
        np.testing.assert_allclose(softmax(result.logits, axis=1), expected, atol=0.02)


def test_a_trial_does_not_depend_on_the_others_even_if_they_diverge():
    candidates = [
        Candidate("cacm", SHORT_MLP, {"l2": l2, "kernel": "mean", "penalty": weight})
        for l2, weight in [(100.0, np.nan), (1.0, 2.0)]
    ]
    broken, stacked = train(TASK, candidates)
    [alone] = train(TASK, candidates[1:])
    assert (broken.is_finite, stacked.is_finite) == (False, True)
    np.testing.assert_allclose(stacked.logits, alone.logits, atol=1e-3)


def test_trials_of_a_stack_each_have_their_own_gamma():
    learner = NetworkLearner(0, torch.device("cpu"), algorithms={"cacm": PUBLISHED_CACM})
    candidates = [
        Candidate("cacm", SHORT_MLP, {"l2": 1.0, "kernel": "rbf", "penalty": 10.0, "gamma": gamma})
        for gamma in (1.0, 0.01)
    ]
    assert gather(
        candidates, learner.algorithms, {SHORT_MLP: TASK.features.matrix}, 3, 2, True
    ) == [candidates]
    stacked = [result.logits for result in learner(TASK, candidates, FOLDS)]
    alone = [next(learner(TASK, [candidate], FOLDS)).logits for candidate in candidates]
    np.testing.assert_allclose(stacked, alone, atol=1e-3)
    assert not np.allclose(*stacked, atol=0.05)


@pytest.mark.parametrize(
    ("width", "on_cpu", "sizes"), [(16, True, [12]), (256, True, [3] * 4), (256, False, [12])]
)
def test_wide_networks_form_several_stacks_on_a_cpu_only(width, on_cpu, sizes):
    shape = replace(MLP, hidden=(width, width))
    candidates = [Candidate("erm", shape, {"l2": float(l2)}) for l2 in range(12)]
    stacks = gather(candidates, ALGORITHMS, {shape: np.ones((9, 128))}, 2, 1, on_cpu)
    assert [len(stack) for stack in stacks] == sizes
    assert [candidate for stack in stacks for candidate in stack] == candidates


@pytest.mark.parametrize("device", ["meta", pytest.param("cuda", marks=cuda)])
@pytest.mark.parametrize("kernel", ["mean", "rbf"])
@pytest.mark.parametrize("name", ["erm", "balanced-adjusted", "cacm", "balanced-cacm"])
def test_the_loop_never_waits_for_the_device(name, kernel, device, monkeypatch):
    """The meta device has no values, so reading one fails. CUDA is told to fail likewise."""
    # This reads one value, before the loop starts.
    monkeypatch.setattr(
        "holdfast.learners.networks.stacked.decaying", lambda parameter, _: parameter
    )
    rngs, settings = [np.random.default_rng(0)] * 2, [{"kernel": kernel, "penalty": 1.0}] * 4
    stack = loop.new_stack(TASK, settings, SHORT_MLP, torch.device(device), FOLDS, rngs)
    decay = torch.ones(2, 2, device=device)
    network = StackedNetwork(TASK.features.matrix, [4, 3], decay, rngs)
    forbid_waiting = torch.cuda.set_sync_debug_mode if device == "cuda" else lambda mode: None
    forbid_waiting("error")
    try:
        assert list(loop.train(ALGORITHMS[name], stack, network, SHORT_MLP)) == [20]
    finally:
        forbid_waiting("default")


def test_held_out_labels_have_no_effect_on_their_own_logits():
    candidates = [Candidate("erm", SHORT_MLP, {"l2": 1.0})]
    relabelled = replace(TASK, y=np.r_[TASK.y[:200], np.zeros(200, dtype=int)])
    [before], [after] = train(TASK, candidates), train(relabelled, candidates)
    np.testing.assert_array_equal(before.logits[:200], after.logits[:200])
    assert not np.allclose(before.logits[200:], after.logits[200:])


@pytest.mark.parametrize("task", [TASK, SPARSE_TASK], ids=["dense", "sparse"])
@pytest.mark.parametrize("bounded", [False, True])
def test_predictors_compute_what_the_stack_computes(task, bounded):
    rng = np.random.default_rng(0)
    network = StackedNetwork(
        task.features.matrix, [5, 4, 3], torch.zeros(2, 3), [rng, rng], bounded=bounded
    )
    for parameter in network.parameters():
        parameter.data = torch.tensor(rng.normal(size=parameter.shape), dtype=torch.float32)
    rows = np.arange(20).reshape(2, 10)
    logits = network(rows)[1].detach().view(2, 3, 10, 3)
    for fold, setting in np.ndindex(2, 3):
        ours = network.predictor(fold, setting, np.arange(2)).logits(
            task.features.matrix[rows[fold]]
        )
        np.testing.assert_allclose(ours, logits[fold, setting], atol=1e-4)


@pytest.mark.parametrize("product", [sparse_product, bag_product])
def test_sparse_products_match_the_dense_one(product):
    matrix = sparse.csr_array(np.float32([[0, 2, 0], [0, 0, 0], [1, 0, 3], [0, 0, 0]]))
    weight = torch.arange(6.0).view(3, 2).requires_grad_()
    ours, dense = product(matrix, weight), torch.tensor(matrix.toarray()) @ weight
    torch.testing.assert_close(ours, dense)
    torch.testing.assert_close(
        *(torch.autograd.grad(v.square().sum(), weight) for v in (ours, dense))
    )
