import copy

import numpy as np
import pytest
import torch
from samples import CEILING, tied_table
from sklearn.base import clone
from torch import nn
from torch.utils.data import StackDataset, TensorDataset

from holdfast import HoldfastError, InvariantClassifier, InvariantRegressor, load, shift_scorer

TRAIN, TEST = tied_table(1500), tied_table(2000, agreement=0.1, seed=1)
BUDGET = {"trials": 1, "steps": 60, "learning_rate": 0.03}


def tensor(table):
    return torch.tensor(table[["signal", "glare"]].to_numpy())


def network(outputs=2):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        layers = nn.Linear(2, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Dropout(0.1)
        return nn.Sequential(*layers, nn.Linear(16, outputs))


def fit(module, X, y=TRAIN.y, **options):
    model = InvariantClassifier({"lamp": "causal"}, module=module, **BUDGET | options)
    return model.fit(X, y, attributes=TRAIN.lamp)


@pytest.fixture(scope="module")
def model():
    return fit(network(), tensor(TRAIN))


def test_it_holds_under_the_reversed_tie_where_the_plain_module_fails(model):
    result = model.evaluate(tensor(TEST), TEST.y, attributes=TEST.lamp)
    assert result.accuracy > CEILING - 0.04
    assert result.baselines["plain"].accuracy < 0.65
    assert shift_scorer(model, tensor(TEST), TEST.y, TEST.lamp) == pytest.approx(CEILING, abs=0.04)


def test_a_copy_is_trained_and_global_state_is_untouched(model):
    module = network()
    before, state = copy.deepcopy(module.state_dict()), torch.get_rng_state()
    again = clone(fit(module, tensor(TRAIN))).fit(tensor(TRAIN), TRAIN.y, TRAIN.lamp)
    torch.testing.assert_close(module.state_dict(), before)
    assert module.training
    assert torch.equal(torch.get_rng_state(), state)
    np.testing.assert_array_equal(*(m.predict_proba(tensor(TEST)) for m in (model, again)))


def test_every_form_of_input_gives_the_same_model(model):
    labelled = TensorDataset(tensor(TRAIN), torch.tensor((TRAIN.y == "b").to_numpy()))
    forms = [
        (lambda t: tensor(t).numpy(), TRAIN.y),
        (lambda t: t[["signal", "lamp", "glare"]], TRAIN.y),
        (lambda t: list(zip(tensor(t), t.index, strict=True)), TRAIN.y),
        (lambda t: StackDataset(input=tensor(t)), TRAIN.y),
        (lambda t: labelled if t is TRAIN else TensorDataset(tensor(t)), None),
    ]
    for form, y in forms:
        found = fit(network(), form(TRAIN), y).predict_proba(form(TEST))
        np.testing.assert_allclose(found, model.predict_proba(tensor(TEST)), atol=1e-6)


def test_loading_takes_the_code_from_the_caller(model, tmp_path):
    model.save(tmp_path)
    found = load(tmp_path, module=network()).predict_proba(tensor(TEST))
    np.testing.assert_array_equal(found, model.predict_proba(tensor(TEST)))
    with pytest.raises(HoldfastError, match="module=YourNetwork"):
        load(tmp_path)
    with pytest.raises(HoldfastError, match="do not fit this network"):
        load(tmp_path, module=nn.Linear(2, 2)).predict(tensor(TEST))


@pytest.mark.parametrize("algorithm", ["auto", "groupdro"])
def test_one_logit_is_enough_for_two_classes(algorithm):
    found = fit(network(1), tensor(TRAIN), algorithm=algorithm)
    assert found.score(tensor(TEST), TEST.y) > CEILING - 0.08


def test_sam_leaves_frozen_and_unused_layers_alone():
    module = network()
    module[0].requires_grad_(False)
    module[2].unused = nn.Linear(2, 2)
    state = fit(module, tensor(TRAIN), algorithm="sam", steps=5)._model.outcome.chosen.state
    changed = {
        name for name, p in module.named_parameters() if (state[name] != p.detach().numpy()).any()
    }
    assert changed == {"1.weight", "1.bias", "4.weight", "4.bias"}


def test_a_module_can_regress():
    y = 100 + 10 * TRAIN.signal
    model = InvariantRegressor(module=nn.LazyLinear(1), steps=200, learning_rate=0.05)
    assert model.fit(tensor(TRAIN), y).score(tensor(TRAIN), y) > 0.99


@pytest.mark.parametrize(
    ("module", "X", "options", "message"),
    [
        (network(3), tensor(TRAIN), {}, r"shape \(2, 2\), but it gave \(2, 3\)"),
        (nn.Linear, tensor(TRAIN), {}, "an instance of torch.nn.Module"),
        (network(), tensor(TRAIN).long(), {}, "cannot read a batch of X"),
        (
            network(),
            tensor(TRAIN).index_fill(0, torch.tensor([7]), np.nan),
            {},
            r"X\[7\] holds NaN",
        ),
        (nn.Identity(), tensor(TRAIN), {}, "no parameter"),
        (network(), iter([]), {}, "a Dataset that has a length"),
        (network(), TRAIN[["signal", "site"]], {}, "not a plain number"),
        (network(), tensor(TRAIN), {"text": "a"}, "cannot take effect"),
    ],
)
def test_mistakes_are_named(module, X, options, message):
    with pytest.raises(HoldfastError, match=message):
        fit(module, X, **options)


def test_sparse_gradients_train_as_dense_ones_do():
    codes = torch.tensor(np.digitize(TRAIN[["signal"]], [-1, 0, 1]))
    start = torch.linspace(-1, 1, 8).view(4, 2)
    dense, sparse = (
        fit(nn.EmbeddingBag.from_pretrained(start, freeze=False, sparse=is_sparse), codes, steps=5)
        for is_sparse in (False, True)
    )
    np.testing.assert_allclose(sparse.predict_proba(codes), dense.predict_proba(codes), atol=1e-5)
