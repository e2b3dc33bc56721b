"""One rule for labels, whether they come from Python or from a file."""

import numpy as np
import pandas as pd
import pytest
from samples import tied_table

from holdfast import HoldfastError, HoldfastWarning, InvariantClassifier, InvariantRegressor, load
from holdfast.errors import quietly

BRIEF = {"trials": 1, "steps": 5}
X = tied_table(120)[["signal", "glare"]]


def both_ways(holdfast, labels):
    """The classes, or the error, from Python and from the command."""
    X.assign(y=labels).to_csv("t.csv", index=False)
    run = holdfast("fit t.csv --label y --trials 1 --steps 5 --out m")
    try:
        with quietly():
            found = (
                InvariantClassifier(**BRIEF).fit(X, pd.Series(labels, name="y")).classes_.tolist()
            )
    except HoldfastError as error:
        found = f"Error: {error.args[0]}\n"
    assert found == (run.err if run.status else load("m").classes_.tolist())
    return found


@pytest.mark.slow
@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["yes", "yes", "no", "YES"], ["no", "yes"]),
        (["yes", "yes", "Y", "no"], ["no", "yes"]),
        (["spam", "spam", "ham", "spam."], ["ham", "spam"]),
        (["spam", "ham", None, "?"], ["ham", "spam"]),
        ([1, 0, None, 1], [0, 1]),
    ],
)
def test_a_stray_spelling_is_its_class_and_a_blank_is_left_out(holdfast, labels, classes):
    assert both_ways(holdfast, labels * 30) == classes


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["AS", "EU", "NA"], "'NA' among codes"),
        (["N/A", "bad", "good"], "a class or a missing value"),
        (["AA", "Aa", "b"], "or two"),
    ],
)
def test_labels_with_two_readings_are_refused_until_they_are_declared(holdfast, labels, message):
    assert message in both_ways(holdfast, labels * 40)
    holdfast("fit t.csv --label y --type y=category --trials 1 --steps 5 --out m")
    model = InvariantClassifier(**BRIEF).fit(X, pd.Categorical(labels * 40))
    assert load("m").classes_.tolist() == model.classes_.tolist() == labels
    assert len(model.evaluate(X, labels * 40).groups) == 3


def test_a_row_with_no_label_is_no_row_to_evaluate(fitted):
    table = tied_table(100)
    rival, labels = fitted.predict_proba(table), table.y.where(table.index >= 10)
    with pytest.warns(HoldfastWarning, match="10 of 100 rows have no 'y'"):
        found = fitted.evaluate(table.to_dict("records"), labels, against=rival)
    assert found.accuracy == fitted.evaluate(table[10:], table.y[10:]).accuracy
    assert found.baselines["against"].accuracy == found.accuracy


@pytest.mark.parametrize("made", [np.exp, lambda column: column > 1, lambda c: (c > 1).map(str)])
def test_the_column_that_y_was_made_from_is_no_feature(made):
    y = made(X.signal)
    kind = InvariantRegressor if y.dtype == float else InvariantClassifier
    assert kind(**BRIEF).fit(X, y)._model.encoder.names == ["glare"]


def test_another_column_of_the_same_name_is_refused():
    y = X.signal.shift(-1) > 1
    with pytest.raises(HoldfastError, match="y is called 'signal', as is a column"):
        InvariantClassifier(**BRIEF).fit(X, y)
    assert InvariantClassifier(drop="signal", **BRIEF).fit(X, y)._model.encoder.names == ["glare"]
    assert "signal" in InvariantClassifier(**BRIEF).fit(X, y.rename("next"))._model.encoder.names
