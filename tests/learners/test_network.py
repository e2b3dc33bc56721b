from dataclasses import replace

import numpy as np
import pytest
import torch
from samples import folds_of, tied_data
from scipy import sparse
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from holdfast.algorithms.cacm import PUBLISHED_CACM
from holdfast.algorithms.lookup import find_algorithm
from holdfast.data.data import JoinedSets
from holdfast.learners import loop
from holdfast.learners.jobs import train_candidates
from holdfast.learners.learner import Candidate
from holdfast.learners.networks.learner import LINEAR, MLP, NetworkLearner, gather
from holdfast.learners.networks.stacked import StackedNetwork, bag_product, sparse_product

DATA, SPARSE_DATA = (tied_data(400, 3, form) for form in (np.asarray, sparse.csr_array))
HALVES = [(np.arange(200), np.arange(200, 400)), (np.arange(200, 400), np.arange(200))]
SHORT_MLP = replace(MLP, steps=20, checkpoints=(1.0,))

cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def candidate(name, shape, setting):
    return Candidate(find_algorithm(name), NetworkLearner, shape, setting)


def train(data, candidates, splits=HALVES, device="cpu"):
    data = replace(data, spec=replace(data.spec, device=device))
    return list(train_candidates(data, candidates, folds_of(data, *splits)))


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=cuda)])
@pytest.mark.parametrize("data", [DATA, SPARSE_DATA], ids=["dense", "sparse"])
def test_balanced_linear_trials_are_scikit_learns_weighted_logistic_regression(data, device):
    everything = np.arange(400), np.arange(400)
    candidates = [candidate("balanced", LINEAR, {"l2": l2}) for l2 in (10.0, 100.0)]
    for result in train(data, candidates, [everything], device):
        peer = LogisticRegression(C=1 / result.candidate.setting["l2"])
        peer.fit(DATA.inputs, DATA.coded.y, sample_weight=DATA.coded.for_training.weights)
        expected = peer.predict_proba(DATA.inputs)
        np.testing.assert_allclose(softmax(result.outputs, axis=1), expected, atol=0.02)


def test_a_trial_does_not_depend_on_the_others_even_if_they_diverge():
    candidates = [
        candidate("cacm", SHORT_MLP, {"l2": l2, "kernel": "mean", "penalty": weight})
        for l2, weight in [(100.0, np.nan), (1.0, 2.0)]
    ]
    broken, stacked = train(DATA, candidates)
    [alone] = train(DATA, candidates[1:])
    assert (broken.is_finite, stacked.is_finite) == (False, True)
    np.testing.assert_allclose(stacked.outputs, alone.outputs, atol=1e-3)


def test_trials_of_a_stack_each_have_their_own_gamma():
    setting = {"l2": 1.0, "kernel": "rbf", "penalty": 10.0}
    candidates = [
        Candidate(PUBLISHED_CACM, NetworkLearner, SHORT_MLP, setting | {"gamma": gamma})
        for gamma in (1.0, 0.01)
    ]
    assert gather(candidates, {SHORT_MLP: DATA.inputs}, 3, 2, True) == [candidates]
    stacked = [result.outputs for result in train(DATA, candidates)]
    alone = [train(DATA, [one])[0].outputs for one in candidates]
    np.testing.assert_allclose(stacked, alone, atol=1e-3)
    assert not np.allclose(*stacked, atol=0.05)


@pytest.mark.parametrize(
    ("width", "on_cpu", "sizes"), [(16, True, [12]), (256, True, [3] * 4), (256, False, [12])]
)
def test_wide_networks_form_several_stacks_on_a_cpu_only(width, on_cpu, sizes):
    shape = replace(MLP, hidden=(width, width))
    candidates = [candidate("erm", shape, {"l2": float(l2)}) for l2 in range(12)]
    stacks = gather(candidates, {shape: np.ones((9, 128))}, 2, 1, on_cpu)
    assert [len(stack) for stack in stacks] == sizes
    assert [one for stack in stacks for one in stack] == candidates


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
    sets = JoinedSets.of([fold.train for fold in folds_of(DATA, *HALVES)])
    stack = loop.new_stack(sets, DATA.inputs, settings, SHORT_MLP, torch.device(device), rngs)
    decay = torch.ones(2, 2, device=device)
    network = StackedNetwork(DATA.inputs, [4, 3], decay, rngs)
    forbid_waiting = torch.cuda.set_sync_debug_mode if device == "cuda" else lambda mode: None
    forbid_waiting("error")
    try:
        assert list(loop.train(find_algorithm(name), stack, network, SHORT_MLP)) == [20]
    finally:
        forbid_waiting("default")


def test_held_out_labels_have_no_effect_on_their_own_logits():
    candidates = [candidate("erm", SHORT_MLP, {"l2": 1.0})]
    labels = np.r_[DATA.coded.y[:200], np.zeros(200, dtype=int)]
    relabelled = replace(DATA, metadata=replace(DATA.metadata, label=labels))
    [before], [after] = train(DATA, candidates), train(relabelled, candidates)
    np.testing.assert_array_equal(before.outputs[:200], after.outputs[:200])
    assert not np.allclose(before.outputs[200:], after.outputs[200:])


@pytest.mark.parametrize("data", [DATA, SPARSE_DATA], ids=["dense", "sparse"])
@pytest.mark.parametrize("bounded", [False, True])
def test_predictors_compute_what_the_stack_computes(data, bounded):
    rng = np.random.default_rng(0)
    network = StackedNetwork(data.inputs, [5, 4, 3], torch.zeros(2, 3), [rng, rng], bounded=bounded)
    for parameter in network.parameters():
        parameter.data = torch.tensor(rng.normal(size=parameter.shape), dtype=torch.float32)
    rows = np.arange(20).reshape(2, 10)
    logits = network(rows)[1].detach().view(2, 3, 10, 3)
    for fold, setting in np.ndindex(2, 3):
        ours = network.predictor(fold, setting, np.arange(2)).logits(data.inputs[rows[fold]])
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


def test_linear_features_fold_into_the_head():
    x, rngs = np.random.default_rng(0).normal(size=(9, 3)).astype("f4"), [np.random.default_rng(1)]
    options = {"paper_defaults": True, "linear_features": True}
    network = StackedNetwork(x, [8, 8, 2], torch.zeros(1, 1), rngs, **options)
    features, logits, _ = network(np.arange(9)[None])
    assert features.min() < 0
    folded = network.predictor(0, 0, np.arange(3))
    np.testing.assert_allclose(folded.logits(x), logits[0].detach(), atol=1e-6)
