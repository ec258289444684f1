import numpy as np
import pytest
from generated_scores import generate
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from sklearn.svm import LinearSVC

from srefuse.numerics import linear
from srefuse.numerics.linear_svm import hinge_weights


@pytest.mark.parametrize("loss", [linear.logistic_loss, linear.sigmoid_squared_loss])
def test_bounded_newton_agrees_with_a_general_optimiser(loss):
    data = generate(0, trials=5000)
    design = linear.with_constant((data.scores - data.scores.mean(axis=0)) / data.scores.std(axis=0) * [1, -1, 1, 1])
    weights, ridge, centre = linear.prior_weights(data.is_target, 0.2), np.full(5, 1e-3), np.full(5, 0.1)

    def objective(c):
        return weights @ loss(design @ c, data.is_target)[0] + ridge @ (c - centre) ** 2 / 2

    slow = minimize(objective, np.zeros(5), bounds=[(0, None)] * 4 + [(None, None)], tol=1e-14).x
    fast = linear.minimise(loss, design, data.is_target, weights, ridge, np.zeros(5), centre, np.arange(5) < 4)
    assert fast[1] == 0
    assert_allclose(fast, slow, atol=1e-3)


def test_thinned_sums_estimate_whole_ones():
    values = np.random.default_rng(3).exponential(size=100_000) ** 4
    rows, copies = linear.thin(values, 5000)
    assert_allclose([len(rows), copies @ values[rows]], [5000, values.sum()], rtol=0.04)
    assert_allclose(copies.sum(), len(values), rtol=0.15)


def test_hinge_solver_agrees_with_liblinear():
    data = generate(0, trials=2000)
    features = linear.with_constant(data.scores / 5 + 1).astype(np.float32)
    labels, costs = np.where(data.is_target, 1.0, -1.0), np.random.default_rng(1).uniform(0.1, 2, 2000)
    peer = LinearSVC(loss="hinge", fit_intercept=False, tol=1e-6, max_iter=100_000, random_state=0)
    peer.fit(features, labels, sample_weight=costs)
    assert_allclose(hinge_weights(features, labels, costs, 1e-4, 100_000), peer.coef_[0], atol=5e-3)
