import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp
from scipy.stats import norm

from srefuse.numerics.gmm import Gmm
from srefuse.numerics.hmm import PhoneModels, spread_evenly

STATES, SIZE, DIMENSIONS = 6, 3, 4


@pytest.fixture
def hmm():
    rng = np.random.default_rng(0)
    shape = STATES * SIZE, DIMENSIONS
    weights = rng.dirichlet(np.full(SIZE, 5), STATES).ravel()
    return PhoneModels(Gmm(weights, rng.normal(size=shape), rng.uniform(0.5, 2, shape)), np.full(STATES, 0.5))


@pytest.fixture
def frames():
    return np.random.default_rng(1).normal(size=(300, DIMENSIONS)).astype(np.float32)


def joint_densities(hmm, frames):
    gmm = hmm.gaussians
    joint = norm.logpdf(frames[:, None], gmm.means, np.sqrt(gmm.variances)).sum(axis=2) + np.log(gmm.weights)
    return joint.reshape(len(frames), STATES, SIZE)


def test_a_state_scores_as_its_best_gaussian(hmm, frames):
    assert_allclose(hmm.likelihoods(frames), joint_densities(hmm, frames).max(axis=2), atol=1e-4)


def test_statistics_match_their_definition_and_leave_out_foreign_states(hmm, frames):
    states = np.random.default_rng(2).integers(-1, STATES + 1, len(frames))
    joint, is_own = joint_densities(hmm, frames), states[:, None] == np.arange(STATES)
    totals = logsumexp(joint, axis=2)
    posteriors = (np.exp(joint - totals[:, :, None]) * is_own[:, :, None]).reshape(len(frames), -1)
    found = hmm.statistics(frames, states)
    assert_allclose(found.counts, posteriors.sum(axis=0), atol=1e-3)
    assert_allclose(found.sums, posteriors.T @ frames, atol=1e-3)
    assert_allclose(found.squares, posteriors.T @ frames**2, atol=1e-3)
    assert_allclose(found.log_likelihood, totals[is_own].sum(), rtol=1e-5)
    assert hmm.log_likelihood(frames, states) == found.log_likelihood


def test_statistics_refuse_a_path_longer_than_the_frames(hmm, frames):
    with pytest.raises(ValueError, match="do not fit"):
        hmm.statistics(frames, np.zeros(len(frames) + 1, int))


def test_mixing_up_finds_each_states_modes_and_an_unseen_state_keeps_its_place():
    rng = np.random.default_rng(0)
    states = np.repeat([0, 1], 4000)
    frames = (10 * states + rng.choice([-2, 2], len(states)) + rng.normal(0, 0.7, len(states)))[:, None].astype("f4")
    hmm, visits = PhoneModels.flat(1, frames), np.array([1000, 500, 0])
    hmm = hmm.reestimated(hmm.statistics(frames, states), visits).split(2)
    for _ in range(150):
        hmm = hmm.reestimated(hmm.statistics(frames, states), visits)
    means = np.sort(hmm.gaussians.means.reshape(3, 2))
    assert_allclose(means[:2], [[-2, 2], [8, 12]], atol=0.1)
    assert_allclose(means[2].mean(), frames.mean(), atol=1e-3)
    assert_allclose(hmm.stay, [0.75, 0.875, 0.6], atol=1e-3)


def test_a_flat_start_shares_each_span_among_its_states():
    path = spread_evenly([(3, 9, [1]), (8, 11, []), (11, 14, [2]), (40, 50, [1])], 17)
    assert_array_equal(path, [0, 1, 2, 3, 3, 4, 4, 5, 5, -1, -1, 6, 7, 8, 0, 1, 2])
