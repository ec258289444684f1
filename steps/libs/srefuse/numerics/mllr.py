"""Maximum likelihood linear regression of Gaussian means (Leggetter and Woodland 1995)."""

import numpy as np

from srefuse.arrays import Array, Matrix, Vector
from srefuse.numerics import lanes
from srefuse.numerics.lanes import LANES, compiled, load, store


class MllrEstimator:
    """Estimates one affine transform for a class of Gaussians. means, variances: (gaussians, dimensions).

    `prior` frames, shared among the Gaussians and lying on their means, shrink it towards the identity.
    """

    def __init__(self, means: Matrix, variances: Matrix, prior: float) -> None:
        self.means = means.astype(np.float32)
        self.precisions = (1 / variances).astype(np.float32)
        self.prior_count = prior / len(means)
        self.extended = np.column_stack([self.means, np.ones(len(means), np.float32)])
        size = self.extended.shape[1]
        rows, columns = np.tril_indices(size)
        self.products, self.pairs = lanes.to_panels(self.extended.T[rows] * self.extended.T[columns]), len(rows)
        # A class with fewer Gaussians than dimensions would be singular under the prior alone.
        self.ridge = np.float32(1e-3 * max(prior, 1)) * (rows == columns)[:, None]

    def transform(self, counts: Vector, sums: Matrix) -> Matrix:
        """W, (dimensions, dimensions + 1), which moves a mean to W [mean; 1], from each Gaussian's statistics."""
        weights = (counts[:, None] + self.prior_count).astype(np.float32) * self.precisions
        left = lanes.to_panels(lanes.inner_products(self.products, self.pairs, weights.T).T) + self.ridge
        residuals = (sums - counts[:, None] * self.means).astype(np.float32)
        right = lanes.to_panels((residuals * self.precisions).T @ self.extended)
        for matrices, vectors in zip(left, right, strict=True):
            _solve(matrices, vectors)
        change = lanes.from_panels(right, self.means.shape[1])
        return np.eye(*change.shape, dtype=np.float32) + change


@compiled
def _solve(matrices: Matrix, vectors: Array) -> None:
    """Solve a positive definite system in each lane, in place. `matrices` holds the lower triangle, row by row.

    The factors are L D L', with ones on the diagonal of L.
    """
    size = len(vectors)
    scaled, inverses = np.empty((size, LANES), np.float32), np.empty((size, LANES), np.float32)  # a row of L D; 1 / D
    for i in range(size):
        row, solved = i * (i + 1) // 2, load(vectors, i)
        for j in range(i + 1):
            value, other = load(matrices, row + j), j * (j + 1) // 2
            for k in range(j):
                value = value - load(scaled, k) * load(matrices, other + k)
            store(scaled, j, value)
            if j < i:
                store(matrices, row + j, value * load(inverses, j))
                solved = solved - load(matrices, row + j) * load(vectors, j)
        store(vectors, i, solved)
        for lane in range(LANES):
            inverses[i, lane] = 1 / scaled[i, lane]
    for i in range(size - 1, -1, -1):
        value = load(vectors, i) * load(inverses, i)
        for k in range(i + 1, size):
            value = value - load(matrices, k * (k + 1) // 2 + i) * load(vectors, k)
        store(vectors, i, value)
