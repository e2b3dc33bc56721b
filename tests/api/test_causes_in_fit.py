import json

import numpy as np
import pytest
import torch
from cause_tasks import CAUSES, table_task, text_task
from samples import QUICK, stack_of, tied_set
from scipy import sparse
from torch.nn.functional import cross_entropy

from holdfast import HoldfastError, HoldfastWarning, InvariantClassifier, load, shift_scorer
from holdfast.algorithms.lookup import find_algorithm
from holdfast.algorithms.penalising import weighted_penalty
from holdfast.algorithms.stack import Outputs


def scored(frames, **options):
    train, test = frames
    options = {"algorithm": "multicause", "drop": CAUSES, "trials": 3, "steps": 300} | options
    model = InvariantClassifier(**options).fit(train, train.label)
    return model, model.evaluate(test, test.label, causes=CAUSES)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*training never saw")
def test_multicause_learns_a_cause_that_never_occurs_alone():
    model, result = scored(table_task("categories", 0, single=0))
    assert result.worst_cause_accuracy > 0.95
    assert result.baselines["plain"].worst_cause_accuracy < 0.8
    assert "parts of each row hidden" in model.summary()


@pytest.mark.slow
def test_it_learns_every_word_list():
    assert scored(text_task(0, single=0), text="text")[1].worst_cause_accuracy > 0.95


@pytest.mark.slow
def test_a_few_annotated_single_cause_rows_do_not_crowd_out_the_rest():
    frames = text_task(0, single=0.04)
    result = scored(frames, text="text", causes=CAUSES, drop=None, trials=1)[1]
    assert result.worst_cause_accuracy > max(0.9, result.baselines["plain"].worst_cause_accuracy)


@pytest.mark.slow
def test_it_learns_every_cause_and_no_declared_shortcut():
    frames = table_task("categories", 0, single=0.04, shortcut=True)
    model, declared = scored(frames, shifts={"lamp": "causal"}, trials=6)
    rival = declared.baselines["balanced_linear"].worst_cause_accuracy
    assert declared.worst_cause_accuracy > max(rival + 0.15, 0.65)
    assert all(member["setting"]["penalty"] > 0 for member in model.chosen_["members"])
    assert scored(frames, drop=[*CAUSES, "lamp"], trials=1)[1].worst_cause_accuracy < 0.5


def test_the_objective_is_the_sum_of_its_terms():
    train, generator = tied_set(), torch.Generator().manual_seed(0)
    setting = {"decoupling": 0.1, "local": 2.0, "adjustment": 0.75, "kernel": "mean", "penalty": 3}
    stack, rows, y = stack_of(train, [setting]), torch.arange(50), torch.tensor(train.y[:50])
    logits, *places = torch.randn(4, 50, 2, generator=generator)
    local, drawn = torch.stack(places)[None], rows[None].numpy()
    outputs = Outputs(logits[None], y[None], rows[None], logits[None], 1, drawn, local)
    expected = (
        cross_entropy(logits + 0.75 * torch.tensor(train.offsets[:50]), y)
        + 0.1 * logits.square().mean()
        + 2 * np.mean([cross_entropy(place, y) for place in places])
        + weighted_penalty(stack)(outputs)
    )
    assert find_algorithm("multicause").objective(stack)(outputs).item() == pytest.approx(
        expected.item()
    )


@pytest.mark.slow
def test_balancing_over_causes_teaches_the_hard_one():
    frames = table_task("interaction", 0, single=0.04)
    options = {"algorithm": "balanced", "trials": 4}
    model, result = scored(frames, causes=CAUSES, drop=None, **options)
    assert result.worst_cause_accuracy > 0.9
    assert result.worst_cause_accuracy > result.baselines["plain"].worst_cause_accuracy + 0.03
    # A third each for both causes and for either alone.
    assert model.shift_accuracy_ == pytest.approx((1 + 2 * result.accuracy) / 3, abs=0.03)


@pytest.mark.slow
def test_causes_from_the_command_line(holdfast, tmp_path):
    train, test = table_task("numbers", 0, single=0.1)
    train.to_csv("train.csv", index=False)
    test.rename(columns=str.upper).to_csv("test.csv", index=False)
    test.drop(columns=CAUSES).to_csv("bare.csv", index=False)
    options = "--cause easy --cause hard --algorithm multicause --trials 1 --steps 40 --json"
    fit = json.loads(holdfast(f"fit train.csv --label label {options} --out m").out)
    assert fit["validation"]["method"] == "reweighted"
    assert fit["masked_accuracy"] < fit["shift_accuracy"]

    result = json.loads(holdfast("evaluate m test.csv --json").out)
    right = load("m").predict(test.drop(columns=CAUSES)) == test.label
    expected = [right[test[name]].mean() for name in CAUSES]
    assert [(c["cause"], c["accuracy"]) for c in result["causes"]] == [
        *zip(CAUSES, expected, strict=True)
    ]
    assert result["worst_cause_accuracy"] == min(expected)
    assert result["worst_subgroup_accuracy"] == min(s["accuracy"] for s in result["subgroups"])
    assert "worst_cause_accuracy" in result["baselines"]["balanced_linear"]
    assert "worst subgroup" in holdfast("evaluate m test.csv").out
    assert "no figures for the causes" in holdfast("evaluate m bare.csv").err
    assert "Did you mean 'EASY'" in holdfast("evaluate m test.csv --cause easyy").err


def test_causes_can_be_passed_beside_a_sparse_matrix():
    train, test = table_task("numbers", 0, single=0.1)
    rows, test_rows = (sparse.csr_array(frame.iloc[:, :7].to_numpy()) for frame in (train, test))
    model = InvariantClassifier(causes=CAUSES, algorithm="multicause", trials=1, steps=60)
    model.fit(rows, train.label, attributes=train[CAUSES])
    assert model.evaluate(test_rows, test.label, attributes=test[CAUSES]).worst_cause_accuracy > 0.8


def test_a_cause_that_never_occurs_alone_draws_a_warning():
    train, _ = table_task("numbers", 0, single=0)
    with pytest.warns(HoldfastWarning, match="No training row has 'easy', 'hard'"):
        model = InvariantClassifier(causes=CAUSES, **QUICK).fit(train, train.label)
    with pytest.warns(HoldfastWarning, match="no figure for that"):
        assert model.evaluate(train, train.label).worst_cause_accuracy is None


@pytest.mark.parametrize(
    ("causes", "words"),
    [("label", "one role"), ("sharp", "present or absent"), ("eazy", "'easy'"), ("no", "any of")],
)
def test_a_wrong_cause_column_is_refused(causes, words):
    train, _ = table_task("numbers", 0, single=0.1)
    with pytest.raises(HoldfastError, match=words):
        InvariantClassifier(causes=causes).fit(train.assign(no=0), train.label)


def test_the_scorer_evens_out_the_causes_as_fit_does():
    train, _ = table_task("interaction", 0, single=0.1)
    features, rows = train.drop(columns=["label", *CAUSES]), table_task("interaction", 1, 0.1)[0]
    model = InvariantClassifier(causes=CAUSES, algorithm="erm", trials=1, steps=60)
    model.fit(features, train.label, attributes=train[CAUSES])
    right = model.predict(rows) == rows.label
    by_class = (
        right.groupby([rows[name] for name in ("label", *CAUSES)]).mean().groupby("label").mean()
    )
    expected = by_class @ rows.label.value_counts(normalize=True)
    assert expected < right.mean() - 0.05
    assert shift_scorer(model, rows, rows.label) == pytest.approx(expected)
    beside = shift_scorer(model, rows[features.columns], rows.label, attributes=rows[CAUSES])
    assert beside == pytest.approx(expected)
    with pytest.warns(HoldfastWarning, match="no column 'easy', 'hard'"):
        assert shift_scorer(model, rows[features.columns], rows.label) == right.mean()
