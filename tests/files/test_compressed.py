import io
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kaldiio import matio
from numpy.testing import assert_allclose

from srefuse.files import compressed
from srefuse.files.archive import read_ark, write_entry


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
