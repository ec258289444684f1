import numpy as np
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

from srefuse.numerics.clusters import Mixture, train_mixture

TRUTH = Mixture(np.array([0.2, 0.5, 0.3]), np.array([[-4.0, 0], [0, 5], [3, -2]]), np.array([0.5, 9]))


def draw(count):
    random = np.random.default_rng(0)
    return TRUTH.means[random.choice(3, count, p=TRUTH.weights)] + random.normal(size=(count, 2)) * TRUTH.variances**0.5


def test_posteriors_match_their_definition():
    points = draw(50)
    joint = TRUTH.weights * np.transpose([multivariate_normal(m, TRUTH.variances).pdf(points) for m in TRUTH.means])
    posteriors, likelihoods = TRUTH.expect(points)
    assert_allclose(posteriors, joint / joint.sum(axis=1, keepdims=True))
    assert_allclose(likelihoods, np.log(joint.sum(axis=1)))


def test_training_recovers_the_mixture_in_order():
    for found, true in zip(train_mixture(draw(3000), 3), TRUTH, strict=True):
        assert_allclose(found, true, atol=0.06 * np.abs(true).max())


def test_equal_points_give_finite_posteriors():
    posteriors = train_mixture(np.ones((3, 2)), 4).expect(np.array([[1.0, 1], [50, 0]]))[0]
    assert_allclose(posteriors.sum(axis=1), 1)
