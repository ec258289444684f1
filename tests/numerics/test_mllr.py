import numpy as np
import pytest
from numpy.testing import assert_allclose

from srefuse.numerics.mllr import MllrEstimator


@pytest.mark.parametrize(("gaussians", "dimensions", "prior"), [(200, 39, 30000), (5, 17, 100), (300, 70, 1000)])
def test_a_transform_solves_its_normal_equations(gaussians, dimensions, prior):
    rng = np.random.default_rng(0)
    means, variances = rng.normal(size=(gaussians, dimensions)), rng.uniform(0.3, 2, (gaussians, dimensions))
    counts = rng.exponential(5, gaussians)
    shifts, extended = rng.normal(size=means.shape), np.column_stack([means, np.ones(gaussians)])
    found = MllrEstimator(means, variances, prior).transform(counts, counts[:, None] * (means + shifts))
    for row, (change, precisions) in enumerate(zip(found - np.eye(*found.shape), 1 / variances.T, strict=True)):
        left = (extended.T * (counts + prior / gaussians) * precisions) @ extended + 1e-3 * prior * np.eye(len(change))
        assert_allclose(change, np.linalg.solve(left, (counts * shifts[:, row] * precisions) @ extended), atol=1e-3)
