import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from samples import tied_data
from threadpoolctl import threadpool_info, threadpool_limits

from holdfast.learners.jobs import plan_jobs, side_by_side, train_job
from holdfast.search.candidates import line_up
from holdfast.search.validation import plan_validation


def threads():
    with ThreadPoolExecutor(1) as fresh:
        of_torch = fresh.submit(torch.get_num_threads).result()
    return of_torch, {
        pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"
    }


def test_fits_that_overlap_leave_the_numbers_of_threads_as_they_were():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        with threadpool_limits(2, user_api="blas"):
            expected = threads()
            first, second = (side_by_side(lambda job, _: job, [1, 2], print) for _ in range(2))
            assert (next(first), next(second), list(first)) == (1, 1, [2])
            assert threads()[1] == {1}
            assert (list(second), threads()) == ([2], expected)
    finally:
        torch.set_num_threads(before)


def test_a_job_is_a_plain_value():
    data = tied_data(200, steps=5, trials=4, domain=None)
    folds = plan_validation(data).folds
    for job in plan_jobs(data, line_up(data, len(folds)).ours.candidates, folds):
        here, there = (train_job(own, float) for own in (job, pickle.loads(pickle.dumps(job))))
        np.testing.assert_array_equal([r.outputs for r in here], [r.outputs for r in there])
