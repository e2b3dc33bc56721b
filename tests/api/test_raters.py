import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from holdfast import InvariantClassifier, InvariantRegressor, load

LINEAR = {"trials": 1, "steps": 200}
# Two rows that differ in nothing but the district, and two that differ in the hazard.
PROBES = pd.DataFrame({"hazard": [0, 0, -0.5, 0.5], "district": [-0.5, 0.5, 0, 0]})


def inspections(harder_cases):
    """The district tells the inspector, and has no effect. The hazard has a slope of 1."""
    rng = np.random.default_rng(0)
    strictness = rng.choice(np.linspace(-1.5, 1.5, 6), 6000)
    hazard, district = rng.normal(size=(2, 6000)) + np.outer([harder_cases, 1], strictness)
    table = pd.DataFrame({"hazard": hazard, "district": district, "inspector": strictness.round(1)})
    return table.astype({"inspector": str}), hazard + strictness, rng


@pytest.mark.slow
@pytest.mark.parametrize("harder_cases", [0, 0.6, -0.6])
def test_a_raters_strictness_is_not_learned_through_a_proxy(harder_cases):
    table, logits, rng = inspections(harder_cases)
    y = rng.random(len(table)) < expit(logits)

    def slopes(**declared):
        found = InvariantClassifier(**declared, **LINEAR).fit(table, y).predict_proba(3 * PROBES)
        # Over a wide range, since an additive model's slope varies from piece to piece.
        return np.diff(np.log(found[:, 1] / found[:, 0]))[::2] / 3

    assert slopes(drop="inspector")[0] > 0.3
    of_district, of_hazard = slopes(shifts={"inspector": "rater"})
    assert (abs(of_district) < 0.08, 0.8 < of_hazard < 1.2) == (True, True)


def test_a_rater_of_numbers_and_the_advice_that_leads_there(holdfast):
    table, mean, rng = inspections(0.6)
    table["score"] = mean + rng.normal(size=len(mean))
    InvariantRegressor({"inspector": "rater"}, **LINEAR).fit(table, table.score).save("m")
    assert np.diff(load("m").predict(PROBES))[::2] == pytest.approx([0, 1], abs=0.08)
    assert "average inspector" in " ".join(load("m").summary().split())
    assert load("m").evaluate(table, table.score).slices.index.names == ["inspector"]
    table.to_csv("t.csv", index=False)
    said = holdfast("audit t.csv --label score --task regression --attribute inspector").out
    assert said.index("rater") < said.index("confounded")
