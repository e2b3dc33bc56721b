"""Validation by subject and by time, and the interval for the next site or period."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from samples import QUICK, tied_table
from scipy.special import ndtr

from holdfast import HoldfastError, HoldfastWarning, InvariantClassifier, InvariantRegressor, load
from holdfast.causal.graph import from_shifts
from holdfast.data.metadata import Metadata, Origins
from holdfast.data.preparing import prepare
from holdfast.data.spec import Roles, Spec
from holdfast.metrics.goal import Goal
from holdfast.metrics.labels import Classes
from holdfast.search.estimate import estimates
from holdfast.search.splits import deal_domains, forward_splits
from holdfast.search.validation import plan_validation

ROWS = 900


def planned(table, shifts=None, env=None, **origins):
    graph, roles = from_shifts(shifts or {}, label="y", env=env), Roles(**origins)
    metadata = Metadata.read(graph, [], Classes.fit(table.y), table)
    metadata = Metadata(**vars(metadata) | {"origins": Origins.read(roles, table)})
    return plan_validation(prepare(Spec(graph=graph, roles=roles), metadata, table[["signal"]]))


def panel(seed=0):
    """People who come back, at any site and at any time."""
    rng = np.random.default_rng(seed)
    sizes = {"who": 150, "site": 6, "day": 40}
    return tied_table(ROWS).assign(**{n: rng.integers(k, size=ROWS) for n, k in sizes.items()})


@pytest.mark.parametrize("shifts", [None, {"lamp": "selected"}])
@pytest.mark.parametrize("env", [None, "site"])
@pytest.mark.parametrize(("subject", "time"), [("who", None), (None, "day"), ("who", "day")])
def test_held_out_rows_are_new_in_every_declared_way(shifts, env, subject, time):
    table = panel()
    validation = planned(table, shifts, env, subject=subject, time=time)
    assert len(validation.folds) >= 4
    for fold in validation.folds:
        trained, scored = table.iloc[fold.train.rows], table.iloc[fold.held_out]
        assert not any(set(trained[n]) & set(scored[n]) for n in (env, subject) if n)
        assert time is None or trained.day.max() < scored.day.min()
    serving = [validation.final] if validation.final else validation.folds
    assert len(set().union(*(fold.train.rows for fold in serving))) == ROWS
    assert (validation.method == "reweighted") == bool(shifts)


def test_environments_that_are_periods_lose_no_rows():
    table = panel().assign(month=lambda table: table.day // 7)
    validation = planned(table, env="month", time="day")
    assert (validation.method, validation.splitting.left_out) == ("forward", None)
    for fold in validation.folds:
        assert len(fold.train.rows) == (table.day < table.day.iloc[fold.held_out].min()).sum()


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 9)), min_size=2, max_size=60))
def test_forward_folds_train_on_two_classes_of_the_past_and_score_a_row_once(pairs):
    y, time = np.array(pairs).T
    splits = forward_splits(y, time * 1.0, np.random.default_rng(0)) if len(set(y)) > 1 else []
    scored = [row for split in splits for row in split.held_out]
    assert len(scored) == len(set(scored))
    for train, held_out in splits:
        assert time[train].max() < time[held_out].min()
        assert len(set(y[train])) > 1


def test_a_stray_site_makes_no_fold_of_its_own():
    assert deal_domains(np.repeat([0, 1, 2], [450, 449, 1])) == [[0], [1, 2]]
    assert len(deal_domains(np.repeat([0, 1, 2], [450, 400, 50]))) == 3


def people(count, seed):
    """A voice tells who it is, and little of the score."""
    rng = np.random.default_rng(seed)
    voice, score = rng.normal(size=(count, 3)), rng.normal(size=count)
    table = pd.DataFrame(voice.repeat(20, axis=0) + 0.02 * rng.normal(size=(20 * count, 3)))
    return table.add_prefix("x").assign(who=np.arange(count).repeat(20)), score.repeat(20)


def test_a_subject_keeps_memorising_from_passing_for_skill():
    (train, y), (test, truth) = people(40, 0), people(200, 1)
    options = {"algorithm": "trees", "trials": 2, "steps": 40}
    naive = InvariantRegressor(drop="who", keep="who", **options).fit(train, y)
    model = InvariantRegressor(subject="who", **options).fit(train, y)
    error = np.sqrt(np.mean((model.predict(test.drop(columns="who")) - truth) ** 2))
    assert naive.shift_rmse_ < 0.5
    assert model.shift_rmse_interval_[0] < error < model.shift_rmse_interval_[1]
    assert "No who is both trained on and scored" in " ".join(model.summary().split())


def drifting(start, end, rows=1500, seed=0):
    """The label's cause turns from one column to the other as time passes."""
    rng = np.random.default_rng(seed)
    time, (old, new) = rng.uniform(start, end, rows), rng.normal(size=(2, rows))
    y = np.cos(2 * time) * old + np.sin(2 * time) * new + 0.3 * rng.normal(size=rows) > 0
    day = pd.Timestamp("2020-01-01") + pd.to_timedelta((1000 * time).round(), "D")
    return pd.DataFrame({"old": old, "new": new, "day": day.strftime("%Y-%m-%d"), "y": y})


def test_under_drift_recent_rows_count_for_more_and_the_estimate_holds(holdfast):
    train, test = drifting(0, 1), drifting(1, 1.1, seed=1)
    train.to_csv("t.csv", index=False)
    found = json.loads(holdfast("fit t.csv --label y --time day --steps 40 --out m --json").out)
    assert (found["validation"]["method"], found["validation"]["time"]) == ("forward", "day")
    result = load("m").evaluate(test.drop(columns="day"), test.y)
    assert result.accuracy > result.baselines["plain"].accuracy + 0.05
    low, high = found["estimates"]["accuracy"]["interval"]
    assert low < result.accuracy < high


@pytest.mark.parametrize(
    "spell",
    [
        lambda day: pd.to_datetime(day, unit="D"),
        lambda day: pd.to_datetime(day, unit="D").dt.strftime("%d/%m/%Y"),
        lambda day: pd.to_datetime(day, unit="D").dt.to_period("D"),
        lambda day: pd.Categorical(day.astype(str), np.arange(40).astype(str), ordered=True),
        lambda day: day.astype(str),
    ],
)
def test_any_spelling_of_time_gives_the_same_ages(spell):
    table = panel()
    ages = [
        Origins.read(Roles(time="day"), t).age for t in (table, table.assign(day=spell(table.day)))
    ]
    np.testing.assert_allclose(*ages)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": "lamp"}, "'lamp' has values like 'dim', whose order is not known"),
        ({"time": "same"}, "'same' has one value"),
        ({"subject": "same"}, "'same' has one value"),
        ({"subject": "whom"}, "no column 'whom'.*Did you mean 'who'"),
        ({"time": "y"}, "as the label and as the time"),
        ({"subject": ["who", "site"]}, "subject names one column"),
    ],
)
def test_a_wrong_subject_or_time_is_named(options, message):
    table = panel().assign(same=1)
    with pytest.raises(HoldfastError, match=message):
        InvariantClassifier(**options).fit(table, table.y)


def test_rows_with_no_time_train_but_are_never_scored():
    table = panel().assign(day=lambda table: table.day.where(table.index % 9 > 0))
    with pytest.warns(HoldfastWarning, match="'day' is missing in 100 of 900"):
        folds = planned(table, time="day").folds
    assert all(table.day.iloc[fold.train.rows].isna().sum() == 100 for fold in folds)


def test_a_module_on_an_array_takes_the_time_from_beside_it():
    table = panel()
    rows = table[["signal"]].to_numpy(np.float32)
    model = InvariantClassifier(
        module=torch.nn.Linear(1, 2), time="day", learning_rate=0.1, **QUICK
    )
    assert model.fit(rows, table.y, attributes={"day": table.day}).score(rows, table.y) > 0.8
    assert "scored on later rows" in " ".join(model.summary().split())


@pytest.mark.slow
@pytest.mark.parametrize(("sites", "spread"), [(3, 0.2), (6, 0.2), (20, 0.3)])
def test_the_interval_holds_for_one_more_site_about_nine_times_in_ten(sites, spread):
    table = tied_table(300 * sites).assign(site=np.arange(300 * sites) % sites)
    validation, rng, held = planned(table, env="site"), np.random.default_rng(0), []
    truth = validation.label
    for _ in range(100):
        accuracy = ndtr(0.8 + spread * rng.normal(size=sites + 1))
        right = rng.random(len(table)) < accuracy[validation.site]
        held_out = validation.held_out(np.eye(2)[np.where(right, truth, 1 - truth)])
        low, high = estimates(held_out, Goal(), 1.0, len(table))["accuracy"].interval
        held.append(low < rng.binomial(300, accuracy[-1]) / 300 < high)
    assert 0.8 <= np.mean(held) <= 0.98
