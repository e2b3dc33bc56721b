import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import tied_table

from holdfast import HoldfastError, InvariantClassifier, InvariantRegressor
from holdfast.model.ensemble import Ensemble
from holdfast.model.folded import FoldedEnsemble


def varied_table(classes=2, rows=400):
    rng, table = np.random.default_rng(1), tied_table(rows, classes=classes)
    return table.assign(
        gappy=table.signal.mask(rng.random(rows) < 0.3) + rng.normal(size=rows),
        constant=7,
        dose=rng.integers(1, 90, rows),
        share=[f"{n}%" for n in rng.integers(100, size=rows)],
        colour=pd.Series(rng.choice(["Red", "blue", "01"], rows)).mask(rng.random(rows) < 0.2),
        ticked=rng.random(rows) < 0.5,
        day=pd.date_range("2023-01-01", periods=rows).strftime("%Y-%m-%d"),
    )


@pytest.fixture(scope="module", params=[2, 3, "regression"])
def model(request):
    options = {
        "shifts": {"lamp": "selected"},
        "trials": 12,
        "steps": 25,
        "time": "day",
        "keep": "day",
    }
    if request.param == "regression":
        table = varied_table()
        return InvariantRegressor(**options).fit(table, (table.signal + table.glare).rename("z"))
    table = varied_table(request.param)
    return InvariantClassifier(**options).fit(table, table.y)


def outcome(model, rows):
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            found = getattr(model, "predict_proba", model.predict)(rows)
        except HoldfastError as error:
            return np.nan, str(error)
    return found, [str(warning.message) for warning in caught]


ODD_CELLS = st.one_of(
    st.sampled_from([None, np.nan, np.inf, True, 0, 1, "1", "red", "Red ", "NA", "", "45%", "1,5"]),
    st.sampled_from(["2023-05-06", "1990-01-01", pd.Timestamp("2023-05-06", tz="UTC"), pd.NA]),
    st.floats(-30, 300),
)


def test_a_dict_gives_the_figures_and_the_messages_of_a_frame(model):
    records = varied_table().to_dict("records")

    @settings(max_examples=50)
    @given(
        st.sampled_from(records),
        st.dictionaries(st.sampled_from([*records[0]]), ODD_CELLS, max_size=2),
    )
    def check(record, changes):
        record = record | changes
        found, expected = outcome(model, record), outcome(model, pd.DataFrame([record]))
        np.testing.assert_allclose(found[0], expected[0], atol=1e-9)
        assert found[1] == expected[1]

    check()


def test_usual_rows_take_the_short_way_and_it_survives_pickling(model):
    table = varied_table().head(30)
    found = [model._model.predict_record(record) for record in table.to_dict("records")]
    expected = model._predictions(table)
    np.testing.assert_allclose(
        np.concatenate([p.scores for p in found]), expected.scores, atol=1e-9
    )
    copied = pickle.loads(pickle.dumps(model))
    np.testing.assert_equal(copied._predictions(table.iloc[3].to_dict()).scores, found[3].scores)


def test_every_kind_of_member_folds(model):
    members = [member for ensemble in model._model.ensembles for member in ensemble.members]
    assert {"trees", "linear"} <= {member.model for member in members}
    ensemble = Ensemble(members, model._model.outcome.chosen.prior)
    views = model._model.encoder.views(varied_table().head(1)).map(lambda m: m.astype(float))
    row = {view: views[view].matrix[0] for view in ("scaled", "raw")}
    np.testing.assert_allclose(FoldedEnsemble(ensemble).outputs(row), ensemble.outputs(views))


def test_an_empty_dict_is_a_row_that_lacks_its_columns(fitted):
    with pytest.raises(HoldfastError, match="no column 'glare', 'signal'"):
        fitted.predict({})
