import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.sparse import random_array

from srefuse.numerics import rounding


@given(st.integers(0, 9000), st.sampled_from([0, 1e-12, 1, 1e12]))
def test_a_model_keeps_its_ends_and_nearly_all_of_its_length(length, scale):
    model = (np.random.default_rng(length).laplace(size=length) * scale).astype(np.float32)
    found = rounding.unpack_model(packed := rounding.pack_model(model))
    assert found.dtype == np.float32 and len(packed) <= 400 + 1.13 * length
    for end in slice(32), slice(-32, None):
        assert_array_equal(found[end], model[end])
    assert np.linalg.norm((found - model).astype(float)) <= 0.01 * np.linalg.norm(model.astype(float))
    np.testing.assert_allclose(rounding.unpack_model(rounding.pack_model(found)), found, rtol=1e-6)


@given(st.integers(1, 3000), st.sampled_from([3000, 160_000, 2**24]), st.booleans())
def test_a_dual_model_keeps_its_coefficients_and_indices(count, dimension, has_whole_values):
    rng = np.random.default_rng(count)
    coefficients = -rng.random(500) * (rng.random(500) < 0.3)
    indices = np.sort(rng.choice(dimension, count, replace=False))
    values = np.arange(count) + 1.0 if has_whole_values else rng.random(count)
    model = np.concatenate([coefficients, indices, values, [-0.9, -np.inf]], dtype=np.float32)
    found = rounding.unpack_model(rounding.pack_model(model))
    assert_array_equal(found[: 500 + count], model[: 500 + count])
    assert_array_equal(found[-2:], model[-2:])
    assert np.linalg.norm(found[500 + count : -2] - values) < 0.01 * np.linalg.norm(values)


@given(st.integers(1, 9), st.sampled_from([1, 255, 256, 70_000]), st.sampled_from([0, 1e-4, 0.004, 0.9]))
def test_gaps_give_the_indices_back(rows, columns, density):
    vectors = random_array((rows, columns), density=density, format="csr", random_state=rows)
    gaps = rounding.to_gaps(vectors.indices, vectors.indptr)
    assert_array_equal(rounding.from_gaps(gaps, vectors.indptr), vectors.indices)
    with pytest.raises(ValueError, match="do not fit"):
        rounding.from_gaps(np.append(gaps, np.uint8(1)), vectors.indptr)
