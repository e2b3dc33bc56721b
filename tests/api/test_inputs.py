"""Frames of other libraries, indexes, and the kinds of columns."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from samples import tied_table
from sklearn.base import clone

from holdfast import (
    HoldfastError,
    HoldfastWarning,
    InvariantClassifier,
    InvariantRegressor,
    balancing_weights,
    load,
)

TABLE = tied_table(200)
X = TABLE[["signal", "glare"]]
BRIEF = {"trials": 1, "steps": 10}


def test_polars_gives_the_model_that_pandas_gives():
    model = InvariantClassifier({"lamp": "selected", "site": "causal"}, **BRIEF)
    expected, frame = clone(model).fit(TABLE, TABLE.y).predict_proba(X), pl.from_pandas(TABLE)
    beside = frame.select("lamp", "site")
    model.fit(frame.drop("lamp", "site"), frame["y"], attributes=beside)
    np.testing.assert_array_equal(model.predict_proba(frame.lazy()), expected)
    assert len(model.evaluate(frame.drop("lamp"), frame["y"], attributes=beside).groups) == 8
    compared = model.evaluate(frame, frame["y"], against=frame.select(prediction="y"))
    assert compared.baselines["against"].accuracy == 1
    weights = balancing_weights(TABLE.y, TABLE[["lamp", "site"]])
    np.testing.assert_array_equal(balancing_weights(frame["y"], beside), weights)


def test_one_index_in_two_orders_is_refused(fitted):
    lamp, model = TABLE.lamp[::-1], InvariantClassifier({"lamp": "selected"}, **BRIEF)
    for use in (
        lambda: model.fit(X.to_numpy(), TABLE.y, attributes={"lamp": lamp}),
        lambda: fitted.evaluate(TABLE, TABLE.y[::-1]),
        lambda: balancing_weights(TABLE.y, lamp),
    ):
        with pytest.raises(HoldfastError, match="same index in another order"):
            use()


def test_columns_taken_by_position_draw_a_warning():
    model = InvariantClassifier(**BRIEF)
    for train, new in [(X, X.to_numpy()), (X.to_numpy(), X)]:
        model.fit(train, TABLE.y)
        with pytest.warns(HoldfastWarning, match="by position: 'signal', 'glare'"):
            model.predict(new)


def test_no_rows_give_no_predictions_and_unused_twins_do_no_harm(fitted):
    for empty in (TABLE[:0], pd.DataFrame()):
        assert (fitted.predict(empty).shape, fitted.predict_proba(empty).shape) == ((0,), (0, 2))
    twins = pd.concat([X, TABLE.site, TABLE.site], axis=1)
    np.testing.assert_array_equal(fitted.predict(twins), fitted.predict(X))
    with pytest.raises(HoldfastError, match="More than one column is called 'signal'"):
        fitted.predict(pd.concat([X, X.signal], axis=1))


def test_types_overrule_values_and_dtypes_and_are_saved(tmp_path):
    table = X.assign(
        code=TABLE.index % 3,
        size=pd.Categorical([f"{n % 50:03}" for n in TABLE.index]),
        day=20240101 + TABLE.index % 28,
        region=TABLE.lamp.map({"dim": "NA", "lit": "EU"}),
    )
    types = {"code": "Category", "size": "number", "day": "date", "region": "category"}
    model = InvariantClassifier({"region": "selected"}, types=types, **BRIEF).fit(table, TABLE.y)
    model.save(tmp_path)
    model = load(tmp_path)
    assert "number    glare, signal, size\n  category  code\n  date      day" in model.summary()
    assert set(model.evaluate(table, TABLE.y).groups.index.levels[1]) == {"EU", "NA"}
    assert model.types["code"] == "category"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"types": {"signl": "number"}}, "Did you mean 'signal'"),
        ({"types": {"signal": "numbr"}}, "Did you mean 'number'"),
        ({"types": {"site": "number"}}, "'site' has .* not a plain number"),
        ({"types": {"site": "date"}}, "'site' has .* not a date"),
        ({"types": {"site": "text"}}, "text="),
        ({"types": {"site": "category"}, "text": "site"}, "Give it one"),
        ({"types": ["site"]}, "maps a column to its kind"),
    ],
)
def test_a_type_that_cannot_hold_is_named(options, message):
    with pytest.raises(HoldfastError, match=message):
        InvariantClassifier(**options).fit(TABLE, TABLE.y)


@pytest.mark.parametrize(("last", "message"), [(None, "sum of the other"), (99_999, "placeholder")])
def test_one_wild_label_is_refused(last, message):
    y = 50 + TABLE.signal[:-1]
    with pytest.raises(HoldfastError, match=f"in row 200, .*{message}"):
        InvariantRegressor(**BRIEF).fit(X[["glare"]], [*y, last or y.sum()])


def test_a_named_index_serves_as_a_column():
    table = TABLE.assign(month=[f"2021-{row // 20 + 1:02}" for row in range(200)])
    model = InvariantClassifier({"lamp": "selected"}, time="month", **BRIEF)
    expected, indexed = clone(model).fit(table, table.y), table.set_index(["month", "lamp"])
    found = model.fit(indexed, indexed.y).predict_proba(table.set_index("signal"))
    np.testing.assert_array_equal(found, expected.predict_proba(table))
    assert "month" in model.summary()


def test_a_type_does_not_make_classes_a_quantity_in_silence():
    with pytest.warns(HoldfastWarning, match="'y' is read as classes.*InvariantRegressor"):
        InvariantClassifier(types={"y": "number"}, **BRIEF).fit(X, (TABLE.y == "a") * 1)
