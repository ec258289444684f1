import io
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kaldiio import matio
from numpy.testing import assert_allclose, assert_array_equal

from srefuse.files import compressed, whole_numbers
from srefuse.files.archive import as_compressed, read_ark, write_entry


@pytest.mark.filterwarnings("error")
@given(st.integers(5, 5000), st.integers(1, 9), st.sampled_from([0, 1e-3, 1, 1e6]), st.sampled_from([0, -40]))
def test_a_matrix_comes_back_within_a_step_here_and_in_kaldiio(rows, columns, scale, shift):
    matrix = (np.random.default_rng(rows).laplace(size=(rows, columns)) * scale + shift).astype(np.float32)
    matrix[:, 0] = matrix.max()  # its four values must still differ
    entry = compressed.encode(matrix)
    found = compressed.decode(entry)
    assert_allclose(found, matrix, atol=np.ptp(matrix) / 120 + 2e-5)
    assert_allclose(found, matio.read_matrix_or_vector(io.BytesIO(entry)), atol=1e-5 * (scale + abs(shift)) + 1e-9)


def test_kaldi_writes_nearly_the_same_bytes(kaldi, tmp_path):
    matrix = np.random.default_rng(0).normal(size=(3000, 13)).astype(np.float32)
    for name, compress in ("plain", False), ("ours", True):
        with (tmp_path / name).open("wb") as file:
            write_entry(file, "key", matrix, compress)
    for arguments in ["--compress=true", "ark:plain", "ark:theirs"], ["ark:ours", "ark:opened"]:
        subprocess.run([kaldi / "copy-feats", *arguments], cwd=tmp_path, check=True, capture_output=True)
    assert np.mean(np.fromfile(tmp_path / "ours", "u1") != np.fromfile(tmp_path / "theirs", "u1")) < 0.001
    assert_allclose(next(read_ark(tmp_path / "ours"))[2], next(read_ark(tmp_path / "opened"))[2], atol=1e-5)


def stored(array, path, compress=False):
    """The size of the array's entry, and what we and kaldiio read from it."""
    with path.open("wb") as file:
        size = write_entry(file, "key", array, compress)
    return size, next(read_ark(path))[2], matio.read_matrix_or_vector(io.BytesIO(path.read_bytes()[4:]))


EVERY_WHOLE_NUMBER = np.arange(whole_numbers.LOWEST, whole_numbers.HIGHEST + 1, dtype=np.float32).reshape(-1, 4)
EVERY_BYTE = np.arange(256, dtype=np.uint8)[None]


@pytest.mark.parametrize(
    ("matrix", "value_bytes"),
    [
        (EVERY_WHOLE_NUMBER, 2),
        (EVERY_BYTE, 1),
        (EVERY_WHOLE_NUMBER + 1, 4),
        (EVERY_WHOLE_NUMBER - 1, 4),
        (np.where(EVERY_WHOLE_NUMBER == 7, 7.5, EVERY_WHOLE_NUMBER), 4),
    ],
)
def test_whole_numbers_shrink_only_where_nothing_is_lost(matrix, value_bytes, tmp_path):
    size, ours, theirs = stored(matrix, tmp_path / "ark")
    assert size // matrix.size == value_bytes
    assert_array_equal(ours, matrix)
    assert_array_equal(theirs, matrix)


@pytest.mark.parametrize("matrix", [EVERY_WHOLE_NUMBER, EVERY_BYTE])
def test_kaldi_reads_whole_numbers_exactly(kaldi, matrix, tmp_path):
    stored(matrix, tmp_path / "ours")
    subprocess.run([kaldi / "copy-feats", "ark:ours", "ark:opened"], cwd=tmp_path, check=True, capture_output=True)
    assert_array_equal(next(read_ark(tmp_path / "opened"))[2], matrix)


@pytest.mark.parametrize("scale", [0, 1e-6, 1, 1e6])
@pytest.mark.parametrize(("length", "value_bytes"), [(2048, 4), (2049, 2)])
def test_a_long_vector_comes_back_as_a_vector_within_a_step(length, value_bytes, scale, tmp_path):
    vector = (np.random.default_rng(0).laplace(size=length) * scale).astype(np.float32)
    size, ours, theirs = stored(vector, tmp_path / "ark", compress=True)
    assert size // length == value_bytes
    assert_array_equal(ours, as_compressed(vector))
    for found in ours, theirs.ravel():
        assert_allclose(found, vector, atol=np.ptp(vector) / 65535)
