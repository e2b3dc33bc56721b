"""`check` on whole months and new subjects, as a scheduled job sees them."""

import numpy as np
import pandas as pd
import pytest
from patients import chance_of_illness, patients
from samples import tied_texts
from scipy.special import expit, logit

from holdfast import InvariantClassifier
from holdfast.monitoring.variation import likeness

LINEAR = {"algorithm": "erm", "trials": 1, "steps": 80}


def crashes(start, days, seed=0):
    """The weather is the same for a day's rows, and follows the season."""
    rng, day = np.random.default_rng(seed), np.arange(days).repeat(12)
    at = pd.Timestamp(start) + pd.to_timedelta(24 * day + rng.integers(7, 19, len(day)), "h")
    warmth = 10 - 12 * np.cos(at.day_of_year / 58.1) + rng.normal(0, 3, days)[day]
    table = pd.DataFrame({"at": at, "warmth": warmth, "month": at.month_name()})
    table["speed"] = rng.choice([0.1, 0.3, 0.5, 0.7], len(day))
    table["age"] = rng.gamma(9, 5, len(day))
    table["road"] = rng.choice(["town", "country", "motorway"], len(day), p=[0.7, 0.2, 0.1])
    risk = 4 * table.speed + (table.road == "country") + table.age / 20 - table.warmth / 10
    return table.assign(hurt=rng.random(len(day)) < expit(risk + (at.hour > 14) - 4))


JULY = crashes("2024-07-01", 31, seed=1)


@pytest.fixture(scope="module")
def model():
    table = crashes("2022-01-01", 730)
    return InvariantClassifier(time="at", keep="at", **LINEAR).fit(table, table.hurt)


def test_no_untouched_month_has_a_fault_and_few_have_drift(model):
    found = [model.check(crashes(f"2024-{m}-01", 28, m)).problems for m in range(1, 13)]
    assert not any(own.is_fault.any() for own in found)
    assert sum(len(own) > 0 for own in found) <= 3


def test_one_day_and_single_precision_are_no_faults(model):
    day = pd.concat([JULY[:12]] * 20).assign(age=JULY.age[:240].array, speed=JULY.speed[:240].array)
    assert "warmth" not in {*model.check(day).problems.column}
    assert model.check(JULY.astype({"speed": "float32"})).problems.empty


@pytest.mark.parametrize(
    ("changes", "kind"),
    [
        ({"age": JULY.age * 12}, "unit"),
        ({"warmth": JULY.warmth * 1.8 + 32}, "range"),
        ({"age": JULY.age.mask(JULY.index % 9 == 0, -999)}, "range"),
        ({"road": None}, "blanks"),
        ({"road": "motorway"}, "constant"),
        ({"road": JULY.road.str[0]}, "unseen"),
        ({"road": JULY.road.replace({"town": "motorway", "motorway": "town"})}, "recoded"),
        ({"at": JULY["at"] + pd.Timedelta(hours=6)}, "clock"),
        ({"at": JULY["at"].dt.normalize()}, "clock"),
    ],
)
def test_a_fault_comes_first_and_is_drawn(model, changes, kind):
    result = model.check(JULY.assign(**changes))
    first = result.problems.iloc[0]
    assert (first.column, first.is_fault) == (*changes, True)
    assert first.kind == kind or {first.kind, kind} == {"unit", "range"}
    shares = result.distributions.query("column == @first.column")[["in_training", "now"]]
    assert [*shares.sum()] == pytest.approx([1, 1], abs=0.01)


def test_drift_alone_passes_strict(model, holdfast):
    model.save("m")
    JULY.assign(age=JULY.age + 12).to_csv("older.csv", index=False)
    run = holdfast("check m older.csv --strict")
    assert (run.status, run.out.splitlines()[0]) == (0, "No fault in 372 rows, but 1 sign of drift")


def test_a_fault_of_the_last_month_shows_among_a_years_rows(model):
    year = crashes("2024-01-01", 366, seed=2)
    result = model.check(year.assign(age=year.age.mask(year["at"].dt.month == 12)))
    assert result.periods.rows.tolist() == year.groupby(year["at"].dt.month).size().tolist()
    assert result.periods.faults.sum() == result.periods.faults["2024-12"] == ["age"]
    assert result.periods.predicted["2024-03"] == model.predict(year[year.month == "March"]).mean()
    assert result.problems.message[0].startswith("In 2024-12: 'age' is missing")


def test_sites_that_run_side_by_side_are_not_taken_for_periods():
    table, year = (
        own.assign(site=own.index % 3)
        for own in (crashes("2023-01-01", 365), crashes("2024-01-01", 366))
    )
    model = InvariantClassifier(env="site", time="at", **LINEAR).fit(table, table.hurt)
    broken = year.assign(age=year.age.mask(year["at"].dt.month == 12))
    assert model.check(broken).periods.faults["2024-12"] == ["age"]
    assert "No periods were checked" in model.check(year.drop(columns="at")).limits


def test_a_stuck_text_is_a_fault():
    texts = tied_texts(300)
    model = InvariantClassifier(text="text", **LINEAR).fit(texts[["text"]], texts.y)
    first = model.check(texts.assign(text=texts.text[0])).problems.iloc[0]
    assert (first.kind, first.is_fault) == ("constant", True)


def test_new_subjects_and_a_wide_short_table_raise_no_alarm():
    def visits(people, seed):
        table = patients(people, seed=seed).rename_axis("person").reset_index()
        table = table.loc[table.index.repeat(20)].reset_index(drop=True)
        return table.assign(
            person=table.person + 1000 * seed, shoe=patients(len(table), seed=seed).shoe
        )

    model = InvariantClassifier(subject="person", **LINEAR).fit(visits(150, 0), visits(150, 0).ill)
    assert sum(len(model.check(visits(30, seed)).problems) > 0 for seed in range(1, 9)) <= 1
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(2200, 120))).add_prefix("x")
    model = InvariantClassifier(**LINEAR).fit(wide[:120], wide.x0[:120] + wide.x1[:120] > 0)
    assert model.check(wide[120:]).problems.empty


@pytest.mark.parametrize("share", [0.0, 0.3, 0.9])
def test_likeness_is_the_share_of_the_variance_between_clusters(share):
    rng, cluster = np.random.default_rng(0), np.arange(3000).repeat(4)
    scores = share**0.5 * rng.normal(size=3000)[cluster] + rng.normal(0, (1 - share) ** 0.5, 12_000)
    assert likeness(scores, cluster) == pytest.approx(share, abs=0.02)


@pytest.mark.slow
def test_200_labels_are_enough_for_a_new_level_and_figures_are_always_shown(clinic):
    for seed in range(1, 6):
        rows = patients(200, seed=seed)
        chance = expit(logit(chance_of_illness(rows, 0.3)) + 1.1)
        adapted = clinic.adapt(rows, np.random.default_rng(seed).random(200) < chance)
        assert adapted.model.predict_proba(rows)[:, 1].mean() == pytest.approx(
            chance.mean(), abs=0.06
        )
    unchanged = clinic.adapt(rows := patients(2000, seed=3), rows.ill)
    assert unchanged.method == "none"
    assert unchanged.figures.before["accuracy"] == clinic.score(rows, rows.ill)
