import numpy as np

from srefuse.kinds._latest import Latest


def test_work_is_done_once_for_the_latest_arrays_and_each_key():
    latest, first, equal, calls = Latest(), np.zeros(3), np.zeros(3), iter(range(9))
    asked = [(first, "a"), (first, "a"), (first, "b"), (first, "a"), (equal, "a"), (first, "a")]
    assert [latest.get((array,), lambda: next(calls), key) for array, key in asked] == [0, 0, 1, 0, 2, 3]
