import json

import pytest
from matplotlib.image import imread

from holdfast import HoldfastError
from holdfast.bench.folder import SweepFolder
from holdfast.bench.papers.plot import penalty_figure
from holdfast.bench.papers.studies import study_entrants
from holdfast.bench.table import read_rows


@pytest.mark.parametrize(
    ("dataset", "correct"),
    [
        ("slab-causal", [("label",), ("label", "env")]),
        ("slab-confounded", [(), ("env",)]),
        ("mnist-causal", [("label",), ("label", "env")]),
        ("norb-causal", [("label", "env")]),
    ],
)
def test_the_verdicts_are_those_of_tables_4_5_6_and_9(dataset, correct):
    entrants = study_entrants("constraints", [dataset])
    assert len(entrants) == 4
    assert [e.constraints[0].given for e in entrants if e.verdict == "correct"] == correct


def test_swapping_gives_each_attribute_the_others_constraint():
    variants = [entrant.variant for entrant in study_entrants("swapped", ["norb-both"])]
    assert variants == [
        "correct: lighting given label and env, azimuth given env",
        "swapped: lighting given env, azimuth given label and env",
    ]


def test_table_10_has_each_rival_with_both_domains():
    entrants = study_entrants("domain", [])
    assert [entrant.domain for entrant in entrants] == [None, "tied"] * 8 + [None]


@pytest.mark.parametrize(
    ("study", "dataset"), [("swapped", "slab-causal"), ("domain", "slab-independent")]
)
def test_a_dataset_that_does_not_suit_is_named(study, dataset):
    with pytest.raises(HoldfastError, match=f"{dataset} lacks the attributes.*'slab-both'"):
        study_entrants(study, [dataset])


@pytest.mark.slow
def test_the_penalty_study_plots_the_figures_of_its_table(holdfast, tmp_path, in_process):
    run = holdfast("study penalty slab-causal --trials 1 --seeds 1 --steps 2 --json --out s")
    shown = [100 * row["accuracy"] for row in json.loads(run.out)]
    figure = penalty_figure(read_rows(SweepFolder(tmp_path / "s"), "reweighted"))
    lines = [container.lines[0] for container in figure.axes[0].containers]
    assert [line.get_xdata().tolist() for line in lines] == [[0.1, 1, 10, 100]] * 2
    assert [value for line in lines for value in line.get_ydata()] == shown
    assert imread(tmp_path / "s" / "penalty-slab-causal.png").std() > 0
