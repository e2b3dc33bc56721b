import random

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from samples import CEILING, QUICK, tied_table
from scipy import sparse
from sklearn.metrics import log_loss

from holdfast import HoldfastError, HoldfastWarning, InvariantClassifier, load

TRAIN = tied_table(600)
REVERSED = tied_table(4000, agreement=0.1, seed=1)
FEATURES = ["signal", "glare"]


def fit(table=TRAIN, shifts=None, **options):
    shifts = {"lamp": "selected"} if shifts is None else shifts
    return InvariantClassifier(shifts, **QUICK | options).fit(table.drop(columns="y"), table.y)


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["auto", "cacm"])
def test_it_holds_under_the_reversed_tie_where_plain_training_fails(algorithm):
    model = fit(tied_table(2000), env="site", algorithm=algorithm, trials=8, steps=200)
    result = model.evaluate(REVERSED, REVERSED.y)
    low, high = model.shift_accuracy_interval_
    assert result.accuracy > CEILING - 0.04
    assert result.baselines["plain"].accuracy < 0.65
    assert low < CEILING < high


@pytest.mark.slow
def test_auto_pulls_ahead_of_the_linear_rival_where_the_signal_is_not_linear():
    def crossed(table):
        sign = np.random.default_rng(7).choice([-1, 1], len(table))
        return table.assign(signal=(table.signal - 1) * sign, sign=sign)

    result = fit(crossed(tied_table(2000)), steps=300).evaluate(crossed(REVERSED), REVERSED.y)
    assert result.accuracy > CEILING - 0.05
    assert result.baselines["balanced_linear"].accuracy < 0.65


@pytest.mark.slow
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("algorithm", ["auto", "cacm", "erm"])
def test_probabilities_fit_the_labels_and_the_largest_is_the_prediction(algorithm, classes):
    table = tied_table(200, classes=classes)
    model = fit(table, algorithm=algorithm, trials=None, steps=20)
    probabilities = model.predict_proba(table)
    # Calibrated, they are well below guessing's loss, and as sure as they are right.
    assert log_loss(table.y, probabilities) < 0.75 * np.log(classes)
    assert probabilities.max(axis=1).mean() == pytest.approx(
        np.mean(model.predict(table) == table.y), abs=0.15
    )
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert list(model.predict(table)) == list(model.classes_[probabilities.argmax(axis=1)])


@pytest.mark.slow
@pytest.mark.parametrize("values", [["<=50K", ">50K"], [False, True], [-1, 7], [0.0, 1.0]])
@pytest.mark.parametrize("wrap", [pd.Series, pd.DataFrame, pd.Categorical, list])
def test_predictions_come_in_the_users_values_and_type(values, wrap):
    y = np.array(values)[(TRAIN.y == "b").astype(int)].tolist()
    model = InvariantClassifier(trials=1, steps=40).fit(TRAIN[FEATURES], wrap(y))
    predictions = model.predict(TRAIN).tolist()
    assert {type(value) for value in predictions} == {type(values[0])}
    assert np.mean(np.array(predictions) == y) > 0.85
    assert model.evaluate(TRAIN, wrap(y)).accuracy == np.mean(np.array(predictions) == y)


@pytest.mark.slow
def test_a_seed_gives_the_same_model_and_global_state_is_untouched():
    def state():
        legacy = np.random.get_state()  # noqa: NPY002
        torch_state = torch.get_rng_state().tolist(), torch.get_num_threads()
        return random.getstate(), legacy[1].tolist(), legacy[2], torch_state

    before = state()
    first, again, other, _ = (fit(random_state=s).predict_proba(TRAIN) for s in (3, 3, 4, None))
    assert state() == before
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.slow
def test_every_way_to_say_the_same_thing_gives_the_same_model(fitted):
    expected = fitted.predict_proba(REVERSED)
    shuffled = TRAIN[TRAIN.columns[::-1]].set_axis(np.arange(600)[::-1])
    graph = nx.DiGraph([("Xc", "label"), ("label", "lamp"), ("site", "lamp"), ("site", "Xc")])
    beside = InvariantClassifier({"lamp": "selected"}, **QUICK)
    beside.fit(TRAIN[FEATURES[::-1]].to_numpy(), TRAIN.y, attributes=TRAIN.lamp, env=TRAIN.site)
    for model in (fit(shuffled, env="site"), fit(shifts={}, graph=graph, env="site")):
        np.testing.assert_array_equal(model.predict_proba(REVERSED[FEATURES]), expected)
    np.testing.assert_array_equal(
        beside.predict_proba(REVERSED[FEATURES[::-1]].to_numpy()), expected
    )


@pytest.mark.slow
def test_a_sparse_matrix_trains_with_attributes_beside_it():
    model = InvariantClassifier({"lamp": "causal"}, trials=3)
    model.fit(sparse.coo_matrix(TRAIN[FEATURES] - 1), TRAIN.y, attributes={"lamp": TRAIN.lamp})
    result = model.evaluate(REVERSED[FEATURES] - 1, REVERSED.y, attributes=REVERSED.lamp)
    assert len(result.groups) == 4
    assert result.worst_group_accuracy > 0.7


def test_rows_with_a_blank_attribute_still_train_the_classifier():
    rare = pd.DataFrame({"signal": [9.0] * 40, "glare": 0.5, "site": "north", "y": "rare"})
    table = pd.concat([TRAIN, rare])
    with pytest.warns(HoldfastWarning, match="'lamp' is missing .* in 40 of 640 rows"):
        model = fit(table, env="site", steps=60, trials=None)
    groups = model.evaluate(table, table.y).groups
    assert set(model.predict(rare)) == {"rare"}
    assert (groups.rows.sum(), groups.rows.iloc[-1]) == (640, 40)


@pytest.mark.parametrize(("columns", "algorithm"), [(100, "auto"), (2, "trees"), (1, "trees")])
def test_copied_rows_do_not_flatter_the_estimate(columns, algorithm):
    noise = pd.DataFrame(np.random.default_rng(7).normal(size=(150, columns))).assign(y=[0, 1] * 75)
    with pytest.warns(HoldfastWarning, match="copies"):
        model = fit(pd.concat([noise] * 5), shifts={}, algorithm=algorithm)
    low, high = model.shift_accuracy_interval_
    assert low < 0.55
    assert high - low > 0.12


def test_the_label_is_never_a_feature():
    def estimate(y, **options):
        return (
            InvariantClassifier(**QUICK, **options).fit(TRAIN[["signal", "y"]], y).shift_accuracy_
        )

    expected = estimate(TRAIN.y)
    assert expected == pytest.approx(CEILING, abs=0.03)
    assert estimate(TRAIN.y == "b") == estimate(TRAIN.y, drop="y") == expected
    assert estimate(TRAIN.y.to_numpy() == "b", label="y") == expected
    with pytest.warns(HoldfastWarning, match="'y' is a copy of the label"):
        assert estimate(TRAIN.y.to_numpy()) == expected


def test_a_cause_of_the_label_is_not_held_out():
    table = confounded(1000, 0)[["signal", "hidden", "y"]]
    model = fit(table, {}, graph="digraph { {Xc hidden} -> y }")
    assert model.shift_accuracy_ == pytest.approx(0.77, abs=0.04)


def test_data_that_contradict_independent_are_refused():
    with pytest.raises(HoldfastError, match="'lamp' is declared independent"):
        fit(TRAIN, {"lamp": "independent"}, env="site")
    assert "Values of lamp" in fit(tied_table(600, 0.5), {"lamp": "independent"}).summary()


def test_evaluate_takes_the_attributes_that_fit_takes(fitted):
    beside = fitted.evaluate(TRAIN[FEATURES], TRAIN.y, attributes=TRAIN[["lamp", "site"]])
    pd.testing.assert_frame_equal(beside.groups, fitted.evaluate(TRAIN, TRAIN.y).groups)


def test_eight_rows_and_four_classes_fit():
    model = InvariantClassifier(**QUICK).fit(np.arange(16).reshape(8, 2), [*"aabbccdd"])
    low, high = model.shift_accuracy_interval_
    assert high - low > 0.2


def confounded(rows, seed, sign=1):
    """The hidden cause moves the label's threshold, and the attribute with or against it."""
    rng = np.random.default_rng(seed)
    signal, hidden = rng.normal(size=rows), rng.choice([-1, 1], rows)
    lamp = sign * hidden * np.where(rng.random(rows) < 0.95, 1, -1)
    y = signal + 0.6 * hidden + 0.6 * rng.normal(size=rows) > 0
    return pd.DataFrame({"signal": signal, "lamp": lamp, "glare": lamp, "hidden": hidden, "y": y})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "method", "estimated"),
    [
        ({"drop": "hidden"}, "heuristic", False),
        ({"drop": ["hidden", "glare"], "keep": "lamp"}, "permuting", True),
        ({"shifts": {}, "graph": "digraph { Xc -> y; hidden -> {y lamp} }"}, "reweighted", True),
    ],
)
def test_confounding_is_handled_as_far_as_the_graph_allows(options, method, estimated):
    options = {"shifts": {"lamp": "confounded"}, "trials": 8, "steps": 200} | options
    model, test = fit(confounded(4000, 0), **options), confounded(4000, 1, sign=-1)
    result = model.evaluate(test, test.y)
    assert result.accuracy > 0.73 > 0.66 > result.baselines["plain"].accuracy
    assert method in model.summary()
    assert (test.y == (test.signal > 0)).mean() == pytest.approx(0.77, abs=0.01)
    assert model.shift_accuracy_ == (pytest.approx(0.77, abs=0.04) if estimated else None)


def test_environments_alone_are_left_out_in_turn():
    model = fit(shifts={}, env="site", drop="lamp")
    assert model.constraints_ == []
    assert "Values of site are held out" in model.summary()
    assert model.evaluate(TRAIN, TRAIN.y).groups.index.names == ["y", "site"]


def test_empty_cells_withhold_the_interval():
    table = tied_table(900, classes=3).query("y + lamp not in ('alit', 'bred', 'cdim')")
    model = fit(table, drop="site")
    assert model.shift_accuracy_ is not None
    assert model.shift_accuracy_interval_ is None
    assert "cover only 67%" in " ".join(model.summary().split())


def test_a_vacuous_constraint_is_reported():
    table = TRAIN.assign(lamp=TRAIN.site)
    with pytest.warns(HoldfastWarning, match="constant within each 'site'.*same_population="):
        assert "compares nothing" in fit(table, {"lamp": "independent"}, env="site").summary()
    with pytest.warns(HoldfastWarning, match="Environments are compared instead"):
        fit(table, {"lamp": "independent"}, env="site", same_population=True, algorithm="cacm")


def test_a_tie_that_is_perfect_within_each_environment_gives_no_estimate():
    table = TRAIN.assign(lamp=(TRAIN.y == "a") ^ (TRAIN.site == "north"))
    with pytest.warns(HoldfastWarning, match="compares nothing"):
        assert fit(table, env="site").shift_accuracy_ is None


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TRAIN.rename(columns={"lamp": "lamps"}), {}, "no column 'lamp'.*Did you mean 'lamps'"),
        (TRAIN.assign(y="a"), {}, "only one class"),
        (TRAIN.assign(y=TRAIN.signal / 2), {}, "looks continuous"),
        (TRAIN.assign(y=range(600)), {}, "600 classes in 600 rows"),
        (TRAIN.assign(y=None), {}, "missing .NaN. in all"),
        (TRAIN.assign(lamp=TRAIN.y), {}, "'lamp' determines the label 'y'"),
        (TRAIN.assign(lamp=None), {}, "missing in every row"),
        (TRAIN.assign(signal=1, glare=2), {"env": "site"}, "No feature is of any use"),
        (TRAIN[:0], {}, "no rows"),
        (TRAIN.rename(columns={"glare": "signal"}), {}, "More than one column"),
        (TRAIN, {"drop": [*FEATURES, "site"]}, "No column is left"),
        (TRAIN, {"keep": "sginal"}, "named as keep"),
        (TRAIN, {"text": "lamp"}, "one role"),
        (TRAIN, {"text": "review"}, "no column 'review'"),
        (TRAIN, {"algorithm": "vrx"}, "Unknown algorithm.*'vrex'"),
        (TRAIN, {"algorithm": "irm"}, "irm compares domains, and none are declared"),
        (TRAIN.assign(site="a"), {"algorithm": "mmd", "env": "site"}, "'site' has one value"),
        (TRAIN, {"algorithm": "irm", "domain": "lamb"}, "not a declared attribute.*'lamp'"),
        (TRAIN, {"algorithm": "balanced", "shifts": {}}, "nothing to balance"),
        (TRAIN, {"algorithm": "cacm", "shifts": {}, "env": "site"}, "same_population="),
        (TRAIN, {"trials": 0}, "trials must be"),
        (TRAIN, {"device": "cuda:99"}, "no device"),
        (TRAIN, {"shifts": {}, "graph": "digraph { Xc -> y; U -> y }"}, "no column 'U'.*observed"),
    ],
)
def test_bad_input_is_named(table, options, message):
    with pytest.raises(HoldfastError, match=message):
        fit(table, **options)


def test_attributes_beside_x_are_checked():
    model, X = InvariantClassifier({"lamp": "causal"}), TRAIN[FEATURES].to_numpy()
    for attributes, message in [
        (None, "no column names"),
        ({"lamb": TRAIN.lamp}, "Did you mean 'lamp'"),
        (TRAIN.lamp[:10], "each of the 600 rows"),
    ]:
        with pytest.raises(HoldfastError, match=message):
            model.fit(X, TRAIN.y, attributes=attributes)


def genotypes(rows=600):
    rng = np.random.default_rng(0)
    genotype = pd.Series(rng.choice(["AA", "Aa", "aa"], rows))
    return pd.DataFrame({"genotype": genotype, "y": (genotype == "Aa") ^ (rng.random(rows) < 0.08)})


@pytest.mark.parametrize("algorithm", ["auto", "trees"])
def test_declared_categories_that_differ_in_case_stay_apart(algorithm, tmp_path):
    table = genotypes()
    fit(table.astype({"genotype": "category"}), {}, algorithm=algorithm).save(tmp_path)
    # As a CSV file would give them.
    assert load(tmp_path).score(table, table.y) == np.mean((table.genotype == "Aa") == table.y)


def test_a_declared_attribute_keeps_its_case_too():
    table = TRAIN.assign(lamp=TRAIN.lamp.map({"dim": "Aa", "lit": "AA"}))
    model = fit(table.astype({"lamp": "category"}))
    assert len(model.evaluate(table, table.y).groups) == 4


def test_spellings_that_the_label_does_not_tell_apart_merge():
    table = genotypes().assign(signal=TRAIN.signal)
    mixed = fit(TRAIN.assign(lamp=TRAIN.lamp.where(TRAIN.index < 400, TRAIN.lamp.str.upper())))
    assert mixed.shift_accuracy_ == fit(TRAIN).shift_accuracy_

    model = fit(table.assign(genotype=["ASH", *["ash", "elm"] * 299, "elm"]), {})
    spelt = table.head(3).assign(genotype=["ash", "ASH", "Ash"], signal=0)
    assert len(np.unique(model.predict_proba(spelt), axis=0)) == 1
