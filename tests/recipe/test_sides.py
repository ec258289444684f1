import weakref

import numpy as np

from srefuse.stages.sides import _cached_by_file


def test_a_large_file_is_dropped_before_the_next_is_read(tmp_path):
    held, alive_at_read = [], []

    def read(path):
        alive_at_read.append(sum(reference() is not None for reference in held))
        held.append(weakref.ref(array := np.fromfile(path, "u1")))
        return array

    lookup, sizes = _cached_by_file(read, 100), {"a": 30, "b": 40, "large": 500}
    for name, size in sizes.items():
        (tmp_path / name).write_bytes(bytes(size))
    for name in "a", "b", "a", "large", "large", "a":
        assert len(lookup(tmp_path / name)) == sizes[name]
    assert alive_at_read == [0, 1, 0, 0]
