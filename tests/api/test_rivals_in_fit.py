import json
import re
from dataclasses import replace

import numpy as np
import pytest
import samples
from samples import CEILING, tied_table
from typer.main import get_command

from holdfast import HoldfastWarning, InvariantClassifier, load
from holdfast.algorithms.lookup import checked_name
from holdfast.cli.main import app
from holdfast.model.summary import as_text

RIVALS = [*samples.RIVALS, "balanced"]
REVERSED = tied_table(4000, agreement=0.1, seed=1)


def fit(table, algorithm, shifts=None, **options):
    options = {"env": "site", "trials": 2, "steps": 60} | options
    model = InvariantClassifier(shifts, algorithm=algorithm, **options)
    return model.fit(table.drop(columns="y"), table.y)


@pytest.mark.parametrize(
    ("command", "line"), [("fit", "fit t.csv --label y"), ("sweep", "sweep slab-causal")]
)
def test_the_help_lists_the_algorithms_that_a_command_takes(holdfast, command, line):
    [option] = [p for p in get_command(app).commands[command].params if p.name == "algorithm"]
    tied_table(50).to_csv("t.csv", index=False)
    refusal = holdfast(f"{line} --algorithm ? --out m").err
    offered = re.findall(r"'([a-z-]+)'", refusal.partition("Choose from")[2])
    listed = option.help.partition(".")[0].split(", ")
    assert listed[: len(offered)] == offered != []
    assert [checked_name(name, command) for name in listed] == listed
    assert set(samples.RIVALS) < set(listed)


@pytest.mark.slow
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("algorithm", RIVALS)
def test_each_rival_learns_an_easy_task_and_is_the_same_after_saving(algorithm, classes, tmp_path):
    table = tied_table(300, classes=classes)
    model = fit(table, algorithm, drop="lamp")
    model.save(tmp_path)
    assert {member["algorithm"] for member in model.chosen_["members"]} == {algorithm}
    assert model.score(table, table.y) > 0.8
    np.testing.assert_array_equal(load(tmp_path).predict_proba(table), model.predict_proba(table))


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["groupdro", "dfr", "balanced"])
def test_rivals_that_see_the_groups_hold_under_the_reversed_tie(algorithm):
    model = fit(tied_table(3000), algorithm, {"lamp": "selected"}, steps=150)
    assert model.score(REVERSED, REVERSED.y) > CEILING - 0.07


@pytest.mark.slow
def test_an_attribute_as_the_domain_lets_cmmd_remove_it():
    table, options = tied_table(2000), {"shifts": {"lamp": "selected"}, "steps": 100, "trials": 10}
    by_site, by_lamp = (fit(table, "cmmd", domain=name, **options) for name in (None, "lamp"))
    assert (
        by_lamp.evaluate(REVERSED, REVERSED.y).accuracy
        > by_site.evaluate(REVERSED, REVERSED.y).accuracy + 0.1
    )


@pytest.mark.parametrize(("sites", "basis"), [(2, "ordinary cross"), (3, "held out in turn")])
def test_no_domain_is_left_out_if_that_would_switch_the_penalty_off(sites, basis):
    table = tied_table(300).assign(site=np.arange(300) % sites)
    assert basis in fit(table, "coral", drop="lamp", steps=5).summary()


def test_the_summary_does_not_claim_the_constraints_for_a_rival():
    summary = fit(tied_table(200), "groupdro", {"lamp": "selected"}, steps=5).summary()
    assert "Constraints, which groupdro does not enforce" in summary
    assert "groupdro, eta 0.01" in summary
    assert "holdfast (groupdro)  " in summary


def test_a_domain_that_goes_unused_draws_a_warning():
    with pytest.warns(HoldfastWarning, match="sam does not compare domains"):
        fit(tied_table(100), "sam", {"lamp": "selected"}, domain="lamp", steps=2)


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", RIVALS)
def test_text_and_tiny_or_blank_domains_train_the_same_every_time(algorithm):
    table = tied_table(120)
    words = np.random.default_rng(0).integers(400, size=(120, 3))
    table["note"] = [
        f"{y}{y}{y} w{a} w{b} w{c}" for y, (a, b, c) in zip(table.y, words, strict=True)
    ]
    table.loc[:2, "site"] = ["tiny", None, None]
    with pytest.warns(HoldfastWarning, match="missing"):
        first, second = (fit(table, algorithm, text="note", steps=8) for _ in range(2))
    assert np.isfinite(first.predict_proba(table)).all()
    np.testing.assert_array_equal(first.predict_proba(table), second.predict_proba(table))


@pytest.mark.parametrize(
    ("algorithm", "trials", "heading"),
    [
        ("auto", 1, "Constraints, which the chosen model does not enforce"),
        ("balanced", 1, "Constraints, which balanced does not enforce"),
        ("irm", 1, "Constraints, which irm does not enforce"),
        ("cacm", 2, "Constraints"),
        ("multicause", 1, "Constraints"),
    ],
)
def test_the_summary_says_whether_the_chosen_members_enforce(algorithm, trials, heading):
    model = fit(tied_table(200), algorithm, {"lamp": "selected"}, trials=trials, steps=5)
    assert model.summary().split("\n\n")[1].splitlines()[0] == heading


def test_the_summary_gives_the_share_of_a_mixed_ensemble_that_enforces():
    plain, penalised = (
        fit(tied_table(200), name, {"lamp": "selected"}, trials=1, steps=5)._model
        for name in ("auto", "cacm")
    )
    first, second = (model.outcome.chosen.members[0] for model in (plain, penalised))
    members = [replace(first, share=0.7), replace(second, share=0.3)]
    outcome = replace(plain.outcome, chosen=replace(plain.outcome.chosen, members=members))
    assert "a penalty enforces in 30% of the chosen model" in as_text(
        replace(plain, outcome=outcome)
    )


@pytest.mark.parametrize("algorithm", ["erm", "trees"])
def test_the_output_names_the_model_of_plain_training(holdfast, algorithm):
    tied_table(300).to_csv("t.csv", index=False)
    line = f"fit t.csv --label y --drop lamp --algorithm {algorithm} --trials 1 --steps 5"
    found = json.loads(holdfast(f"{line} --json --out m").out)
    assert found["baselines"]["plain"]["model"] == found["chosen"]["members"][0]["model"]
    named = found["baselines"]["plain"]["model"]
    assert re.search(f"ERM +{named}, erm", load("m").summary())
    assert (named == "trees") == (algorithm == "trees")
