"""The data of the demo and of the manual."""

from pathlib import Path

import pandas as pd


def load_census() -> tuple[pd.DataFrame, pd.DataFrame]:
    """Training and test rows to predict `income` from, under a constructed shift.

    In training 90% of high earners are men, and in the test 10% are. `site` names the subsample.
    The rows are from UCI Adult (Becker and Kohavi), under CC BY 4.0.

    Examples:
        >>> from holdfast import load_census
        >>> train, test = load_census()
        >>> len(train), len(test)
        (12000, 1280)
    """
    folder = Path(__file__).parents[1] / "data" / "census"
    return pd.read_csv(folder / "train.csv.gz"), pd.read_csv(folder / "test.csv.gz")
