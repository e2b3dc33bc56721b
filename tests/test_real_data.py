import numpy as np
import pytest
from accuracy import logistic_regression, scores
from tasks import HEADLINE

from holdfast import InvariantClassifier


@pytest.mark.parametrize("name", HEADLINE)
@pytest.mark.slow
def test_the_defaults_keep_up_with_balanced_logistic_regression(name, shared_data):
    task = HEADLINE[name](shared_data, None)
    model = InvariantClassifier(task.shifts, env=task.env, text=task.text)
    model.fit(task.train, task.train[task.label])
    ours = scores(task, model.predict(task.test))
    rival = scores(task, logistic_regression(task, balanced=True))
    # One seed, and a worst group of few rows.
    np.testing.assert_array_less(np.subtract(rival, [0.005, 0.02]), ours)
