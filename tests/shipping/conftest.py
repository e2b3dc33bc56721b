import pytest
from patients import patients

from holdfast import InvariantClassifier


@pytest.fixture(scope="session")
def clinic():
    """A quick model of `patients`. Tests must not change it."""
    table = patients(4000)
    return InvariantClassifier(env="site", algorithm="erm", trials=1, steps=80).fit(
        table, table.ill
    )
