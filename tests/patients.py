"""Generated patients, whose symptoms follow from their class, so that Bayes' rule is known."""

import numpy as np
import pandas as pd
from scipy.special import expit, logit

COUGHS = np.array(["dry", "none", "wet"])
# Of each cough, among the well and among the ill.
_COUGH_SHARES = np.array([[0.3, 0.6, 0.1], [0.3, 0.2, 0.5]])


def patients(rows, share=0.3, seed=0):
    """`share` of them are ill. `shoe` says nothing."""
    rng = np.random.default_rng(seed)
    ill = rng.random(rows) < share
    cough = (rng.random((rows, 1)) > _COUGH_SHARES.cumsum(axis=1)[ill * 1]).sum(axis=1)
    return pd.DataFrame(
        {
            "fever": 37 + 0.5 * (rng.normal(size=rows) + 1.2 * ill),
            "pulse": 70 + 10 * (rng.normal(size=rows) + ill),
            "cough": COUGHS[cough],
            "smoker": (rng.random(rows) < np.where(ill, 0.8, 0.37)) * 1,
            "shoe": rng.normal(42, 3, rows),
            "site": rng.choice(["north", "south", "east", "west"], rows),
            "ill": ill,
        }
    )


def chance_of_illness(table, share):
    fever, pulse = (table.fever - 37) / 0.5, (table.pulse - 70) / 10
    cough = np.log(_COUGH_SHARES[1] / _COUGH_SHARES[0])[COUGHS.searchsorted(table.cough)]
    smoker = np.log(np.where(table.smoker, 0.8 / 0.37, 0.2 / 0.63))
    return expit(logit(share) + 1.2 * (fever - 0.6) + (pulse - 0.5) + cough + smoker).to_numpy()
