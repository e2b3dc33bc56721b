"""The rates in the rows are those of the paper's appendices, and of the manual."""

import numpy as np
import pytest
from official_files import write_mnist, write_norb

from holdfast import HoldfastError
from holdfast.bench.datasets import DATASETS
from holdfast.bench.datasets.dataset import Draw
from holdfast.bench.datasets.mnist import rotated
from holdfast.bench.folder import TargetScores
from holdfast.bench.papers import protocol
from holdfast.bench.problem import draw_problem
from holdfast.metrics.labels import Predictions


def build(name, folder=None, tie=None):
    return DATASETS[name].build(Draw(np.random.default_rng(0), folder, tie))


def agreement(domains, attribute):
    return [np.mean(rows.codes[attribute] == rows.y) for rows in domains]


def noise(domains):
    return [np.mean(rows.y != rows.causal) for rows in domains]


@pytest.mark.parametrize("name", ["slab-causal", "slab-both"])
def test_the_slabs_attribute_follows_the_noisy_label(name):
    domains = build(name)
    assert agreement(domains, "tied") == pytest.approx([0.9, 1, 0], abs=0.01)
    assert agreement(build(name, tie=0.7), "tied") == pytest.approx([0.7, 0.7, 0], abs=0.02)
    assert noise(domains) == pytest.approx([0.1] * 3, abs=0.01)
    for inputs, y, causal, codes, *_ in domains:
        assert (np.digitize(inputs[:, 0], [0.2, 0.4, 0.6, 0.8]) == causal).all()
        assert (inputs[:, 1] == codes["tied"]).all()
        assert ((codes["tied"] == y) | (codes["tied"] == abs(y - 1))).all()


@pytest.mark.parametrize("name", ["slab-independent", "slab-both"])
def test_the_slabs_independent_attribute_widens(name):
    for rows, width in zip(build(name), (0.4, 0.5, 0.8), strict=True):
        values = rows.inputs[:, -1]
        assert (values.min(), values.max()) == pytest.approx((-width, width), abs=0.01)
        assert abs(np.corrcoef(values, rows.y)[0, 1]) < 0.04


def test_the_confounder_moves_labels_in_training_only():
    domains = build("slab-confounded")
    assert noise(domains) == pytest.approx([0.25 * 0.9, 0.25 * 0.9, 0], abs=0.015)
    shown = [np.mean(rows.inputs[:, 1] == 2) for rows in domains]
    assert shown == pytest.approx([0.25, 0.25 * 0.9, 0.75 * 0.8], abs=0.015)
    assert (domains[0].codes["tied"][domains[0].y > domains[0].causal] == 1).all()


def test_selection_ties_the_attribute_and_leaves_the_slabs_alone():
    domains = build("slab-selected")
    assert agreement(domains, "tied") == pytest.approx([0.9, 0.8, 0.025], abs=0.015)
    assert np.mean(domains[2].codes["tied"] == abs(domains[2].y - 1)) == pytest.approx(
        0.9, abs=0.015
    )
    assert noise(domains) == pytest.approx([0.1] * 3, abs=0.01)
    assert [len(rows.y) for rows in domains] == [10_000] * 3


def test_the_anti_causal_slab_is_independent_of_the_attribute_given_the_label():
    first, second, test = build("slab-anti-causal")
    assert agreement([first, second, test], "tied") == pytest.approx(
        [0.8125, 0.9, 0.025], abs=0.015
    )
    agrees = first.codes["tied"] == first.y
    assert [
        np.mean((first.causal != first.y)[rows]) for rows in (agrees, ~agrees)
    ] == pytest.approx([0.1] * 2, abs=0.02)


def test_mnist_has_noisy_labels_and_one_lit_channel(tmp_path):
    domains = build("mnist-causal", write_mnist(tmp_path))
    assert agreement(domains, "color") == pytest.approx([0.9, 0.8, 0.1], abs=0.03)
    assert noise(domains) == pytest.approx([0.25] * 3, abs=0.03)
    for inputs, _, causal, codes, *_ in domains:
        channels = inputs.reshape(-1, 2, 14, 14)
        assert (channels.sum((2, 3)) == 8 * np.eye(2)[codes["color"]]).all()
        assert ((channels.sum((1, 3)).argmax(axis=1) - 2 < 5) == causal).all()


@pytest.mark.parametrize("name", ["mnist-independent", "mnist-both"])
def test_mnist_is_turned_by_each_domains_angle(name, tmp_path):
    for rows, angle in zip(build(name, write_mnist(tmp_path, 200)), (15, 60, 90), strict=True):
        images = rows.inputs.reshape(len(rows.y), -1, 196).sum(axis=1)
        down, right = np.divmod(np.arange(196), 14)
        spreads = [np.cov([right, -down], aweights=image) for image in images]
        gradients = [np.degrees(np.arctan2(2 * s[0, 1], s[0, 0] - s[1, 1]) / 2) for s in spreads]
        assert np.median(np.abs(gradients)) == pytest.approx(angle, abs=3)


def test_a_quarter_turn_is_numpys():
    images = np.random.default_rng(0).random((3, 14, 14))
    expected = np.rot90(images, axes=(1, 2)).reshape(3, -1)
    np.testing.assert_allclose(rotated(images.reshape(3, -1), 90), expected, atol=1e-6)


def test_norb_domains_have_their_own_toys_lighting_and_azimuths(tmp_path):
    causal, both = (build(name, write_norb(tmp_path)) for name in ("norb-causal", "norb-both"))
    assert agreement(causal, "lighting") == pytest.approx([0.9, 0.95, 1 / 6], abs=0.02)
    assert noise(causal) == pytest.approx([0.05] * 3, abs=0.015)
    assert [set(rows.inputs[:, 0, 0]) for rows in both] == [{4, 6, 7}, {8, 9}, {0, 1, 2, 3, 5}]
    assert [set(rows.codes["azimuth"]) for rows in both] == [
        set(range(n, n + 6)) for n in (0, 6, 12)
    ]
    assert [len(rows.y) for rows in both] == [1620, 1080, 16200]
    assert all((rows.inputs[:, 1, 0] == 10 * rows.codes["lighting"]).all() for rows in both)
    with pytest.raises(HoldfastError, match="domain 1 only 0 images"):
        build("norb-both", write_norb(tmp_path, [0], [0]))


def test_a_tenth_of_each_domain_is_held_out_and_a_left_out_domain_only_scores():
    problem = draw_problem("slab-causal", 0, None, None)
    env, whole, without = problem.train.codes["env"], problem.split(None), problem.split(0)
    assert np.bincount(env[whole.held_out]).tolist() == [1000, 1000]
    assert sorted([*whole.train, *whole.held_out]) == list(range(20_000))
    assert (set(env[without.train]), set(env[without.held_out])) == ({1}, {0})
    right_where_held_out = np.where(problem.test_held_out, problem.test.y, -1)
    assert problem.target(Predictions.of_decisions(right_where_held_out)) == TargetScores(
        1, score=0, worst_group=0
    )


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("slab-causal", {"tied": ("label", "env")}),
        ("slab-confounded", {"tied": ("env",)}),
        ("slab-selected", {"tied": ("label", "env")}),
        ("slab-anti-causal", {"tied": ("label", "env")}),
        ("mnist-independent", {"env": ()}),
        ("mnist-both", {"color": ("label", "env"), "env": ()}),
        ("norb-both", {"lighting": ("label", "env"), "azimuth": ("env",)}),
    ],
)
def test_cacm_enforces_the_papers_constraints(name, expected):
    assert {c.attribute: c.given for c in protocol.constraints(DATASETS[name])} == expected


def test_a_noisy_slab_label_goes_to_the_class_below_and_so_the_shortcut_lasts():
    *training, test = build("slab-causal")
    assert all(((r.y == r.causal) | (r.y == abs(r.causal - 1))).all() for r in (*training, test))
    counts = np.zeros((5, 5, 5))
    for rows in training:
        np.add.at(counts, (rows.causal, rows.codes["tied"], rows.y), 1)
    cell = test.causal, test.codes["tied"]
    best = np.where(counts.sum(2)[cell] > 0, counts.argmax(2)[cell], test.causal)
    assert np.mean(best == test.y) < 0.1


def test_the_oracle_of_mnist_has_digits_of_its_own(tmp_path):
    first, second, test = build("mnist-causal", write_mnist(tmp_path, 1200))
    assert (len(first.y), len(second.y), test.validates.sum()) == (500, 500, 200)
