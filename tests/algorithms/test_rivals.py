"""Each rival's loss and gradient against a loop over domains, written from its definition."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from samples import stack_of, tied_set
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, logsigmoid

from holdfast.algorithms.lookup import find_algorithm
from holdfast.algorithms.space import draw_setting
from holdfast.algorithms.stack import Outputs

TRAIN = tied_set(120, classes=3)
WEIGHTS = (0.5, 4.0)


def batch(seed=0, domains=3, rows=48, step=10):
    """Two trials with rows of their own. The last domain is absent from the second trial."""
    rng = np.random.default_rng(seed)
    train = replace(TRAIN, domain=np.arange(120) // 4 % domains)
    positions = torch.tensor(
        np.stack([np.arange(rows), np.flatnonzero(train.domain < domains - 1)[:rows]])
    )
    logits, features = (
        torch.tensor(rng.normal(size=(2, rows, width)), dtype=torch.float32, requires_grad=True)
        for width in (3, 4)
    )
    return train, Outputs(
        logits, torch.tensor(train.y)[positions], positions, features, step, positions.numpy()
    )


def objective_of(name, train, **changes):
    defaults = draw_setting(find_algorithm(name).space, 0, 0) | changes
    settings = [defaults | {"penalty": weight, "eta": weight} for weight in WEIGHTS]
    return find_algorithm(name).objective(stack_of(train, settings))


def trials(train, outputs):
    for number, weight in enumerate(WEIGHTS):
        domain = torch.tensor(train.domain)[outputs.rows[number]]
        yield weight, outputs.logits[number], outputs.y[number], outputs.features[number], domain


def assert_same(ours, expected, outputs):
    expected, inputs = torch.stack(expected), [outputs.logits, outputs.features]
    torch.testing.assert_close(ours, expected, atol=1e-4, rtol=1e-4)
    gradients = (
        torch.autograd.grad(v.sum(), inputs, materialize_grads=True) for v in (ours, expected)
    )
    torch.testing.assert_close(*gradients, atol=2e-4, rtol=1e-3)


def mmd(a, b, gammas):
    def kernel(u, v):
        squares = (u[:, None] - v[None]).square().sum(-1)
        return sum(torch.exp(-gamma * squares).mean() for gamma in gammas)

    return kernel(a, a) + kernel(b, b) - 2 * kernel(a, b)


def mean_over_pairs(distance, strata):
    pairs = [pair for cells in strata for pair in combinations([c for c in cells if len(c)], 2)]
    return sum(distance(*pair) for pair in pairs) / len(pairs)


def risks(logits, y, domain):
    return torch.stack(
        [cross_entropy(logits[domain == d], y[domain == d]) for d in domain.unique()]
    )


def irm(weight, logits, y, features, domain):
    def gradient(rows):
        factor = torch.ones((), requires_grad=True)
        loss = cross_entropy(logits[rows] * factor, y[rows])
        return torch.autograd.grad(loss, factor, create_graph=True)[0]

    members = [torch.nonzero(domain == d).ravel() for d in domain.unique()]
    penalty = torch.stack([gradient(rows[::2]) * gradient(rows[1::2]) for rows in members]).mean()
    return risks(logits, y, domain).mean() + weight * penalty


def vrex(weight, logits, y, features, domain):
    by_domain = risks(logits, y, domain)
    return by_domain.mean() + weight * by_domain.var(correction=0)


def marginal_mmd(weight, logits, y, features, domain):
    cells = [features[domain == d] for d in domain.unique()]
    return cross_entropy(logits, y) + weight * mean_over_pairs(lambda *p: mmd(*p, [0.01]), [cells])


def class_mmd(weight, logits, y, features, domain):
    strata = [[features[(domain == d) & (y == c)] for d in domain.unique()] for c in y.unique()]
    return cross_entropy(logits, y) + weight * mean_over_pairs(lambda *p: mmd(*p, [0.01]), strata)


def coral(weight, logits, y, features, domain):
    def distance(a, b):
        return (a.mean(0) - b.mean(0)).square().mean() + (a.T.cov() - b.T.cov()).square().mean()

    cells = [features[domain == d] for d in domain.unique()]
    return cross_entropy(logits, y) + weight * mean_over_pairs(distance, [cells])


def rdm(weight, logits, y, features, domain):
    losses, by_domain = cross_entropy(logits, y, reduction="none"), risks(logits, y, domain)
    worst = losses[domain == domain.unique()[by_domain.argmax()]]
    gap = mmd(worst[:, None], losses[:, None], [1e-4, 1e-3, 1e-2, 0.1, 1, 10, 100, 1000])
    return by_domain.mean() + weight * gap + 0.004 * (worst.var() + losses.var())


NAIVE = {
    "irm": irm,
    "vrex": vrex,
    "mmd": marginal_mmd,
    "cmmd": class_mmd,
    "coral": coral,
    "rdm": rdm,
}


@pytest.mark.parametrize("name", NAIVE)
@given(seed=st.integers(0, 10_000), domains=st.integers(3, 6))
def test_loss_and_gradient_are_the_definitions(name, seed, domains):
    train, outputs = batch(seed, domains)
    expected = [NAIVE[name](*trial) for trial in trials(train, outputs)]
    assert_same(objective_of(name, train)(outputs), expected, outputs)


@pytest.mark.parametrize(("name", "weight"), [("irm", 1), ("vrex", 1), ("rdm", 0)])
def test_the_warm_up_is_a_share_of_the_steps(name, weight):
    train, outputs = batch(step=4)
    objective, reference = objective_of(name, train, warm_up=0.4), irm if name == "irm" else vrex
    expected = [reference(weight, *trial[1:]) for trial in trials(train, outputs)]
    assert_same(objective(outputs), expected, outputs)
    assert not torch.allclose(objective(outputs), objective(outputs._replace(step=5)))


@pytest.mark.parametrize("name", ["vrex", "mmd", "cmmd", "coral", "dann", "cdann"])
def test_one_domain_in_a_batch_leaves_plain_cross_entropy(name):
    train, outputs = batch(domains=2)
    loss = objective_of(name, train)(outputs)[1]
    assert loss.item() == pytest.approx(cross_entropy(outputs.logits[1], outputs.y[1]).item(), 1e-4)


def test_groupdro_weights_grow_exponentially_with_past_risks():
    objective, shares = objective_of("groupdro", TRAIN), torch.ones(2, 9)
    for seed in range(3):
        _, outputs = batch(seed)
        expected = []
        for number, (eta, logits, y, *_) in enumerate(trials(TRAIN, outputs)):
            group = torch.tensor(TRAIN.group)[outputs.rows[number]]
            by_group, present = risks(logits, y, group), group.unique()
            shares[number, present] *= torch.exp(eta * by_group.detach())
            expected.append(by_group @ shares[number, present] / shares[number, present].sum())
        assert_same(objective(outputs), expected, outputs)


def guesses(discriminator, number, values):
    for depth, (weight, bias) in enumerate(discriminator.layers):
        values = (values.relu() if depth else values) @ weight[number] + bias[number]
    return values


@pytest.mark.parametrize("name", ["dann", "cdann"])
def test_the_network_and_the_discriminator_have_opposite_aims(name):
    train, outputs = batch(step=2)
    objective = objective_of(name, train, gradient_penalty=3.0)
    own, theirs = [], []
    for number, (weight, logits, y, features, domain) in enumerate(trials(train, outputs)):
        shown = (
            features + objective.discriminator.embedding[number, y] if name == "cdann" else features
        )
        losses = cross_entropy(
            guesses(objective.discriminator, number, shown), domain, reduction="none"
        )
        by_class = torch.stack([losses[y == c].mean() for c in y.unique()])
        confusion = by_class.mean() if name == "cdann" else losses.mean()
        [gradients] = torch.autograd.grad(losses.sum(), features, create_graph=True)
        theirs.append(confusion + 3.0 * gradients.square().sum(1).mean())
        own.append(cross_entropy(logits, y) - weight * theirs[-1])

    assert_same(objective(outputs), own, outputs)
    torch.testing.assert_close(objective.discriminator_loss(outputs), torch.stack(theirs))


@pytest.mark.parametrize("name", ["dann", "cdann"])
def test_the_discriminator_learns_on_its_own_turns_only(name):
    train, outputs = batch()
    objective = objective_of(name, train, discriminator_steps=2, discriminator_rate=0.01)
    history = [objective.discriminator_loss(outputs).sum().item()]
    for step in range(1, 7):
        objective(outputs._replace(step=step))
        history.append(objective.discriminator_loss(outputs).sum().item())
    assert np.sign(np.diff(history)).tolist() == [-1, -1, 0, -1, -1, 0]


def test_urm_rewards_features_that_pass_for_noise():
    train, outputs = batch()
    objective, noise = objective_of("urm", train), torch.linspace(-1, 1, 384).view(2, 48, 4)
    before = objective.discriminator_loss(outputs.features, noise)
    for number in range(2):
        real, fake = (
            guesses(objective.discriminator, number, v[number]) for v in (noise, outputs.features)
        )
        expected = binary_cross_entropy_with_logits(real, torch.ones(48, 1))
        expected += binary_cross_entropy_with_logits(fake, torch.zeros(48, 1))
        assert before[number].item() == pytest.approx(expected.item(), rel=1e-5)
    ours = objective(outputs)
    expected = [
        cross_entropy(logits, y)
        - weight * logsigmoid(guesses(objective.discriminator, n, z)).mean()
        for n, (weight, logits, y, z, _) in enumerate(trials(train, outputs))
    ]
    assert_same(ours, expected, outputs)
    assert not torch.equal(objective.discriminator_loss(outputs.features, noise), before)
