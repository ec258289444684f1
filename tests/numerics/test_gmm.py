import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax
from scipy.stats import norm
from sklearn.mixture import GaussianMixture

from srefuse.numerics import gmm_scoring
from srefuse.numerics.gmm import Gmm, components_for, train_gmm
from srefuse.numerics.mllr import MllrEstimator
from srefuse.numerics.total_variability import TotalVariability


@pytest.fixture
def gmm():
    rng = np.random.default_rng(0)
    return Gmm(rng.dirichlet(np.full(12, 5)), rng.normal(size=(12, 4)), rng.uniform(0.3, 1.5, (12, 4)))


@pytest.fixture
def frames():
    return np.random.default_rng(1).normal(size=(5000, 4)).astype(np.float32)


def joint(gmm, frames, means=None):
    means = gmm.means if means is None else means
    return np.log(gmm.weights) + norm.logpdf(frames[:, None], means, np.sqrt(gmm.variances)).sum(axis=2)


def test_likelihoods_and_best_components_match_their_definition(gmm, frames):
    expected = joint(gmm, frames)
    assert_allclose(gmm.mean_log_likelihood(frames), logsumexp(expected, axis=1).mean(), atol=1e-4)
    indices, values = gmm.top_components(frames, 3)
    assert_allclose(values, -np.sort(-expected, axis=1)[:, :3], atol=1e-4)
    assert_allclose(np.take_along_axis(expected, indices, 1), values, atol=1e-4)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_an_em_pass_agrees_with_scikit_learn(gmm, frames):
    start = {"weights_init": gmm.weights, "means_init": gmm.means, "precisions_init": 1 / gmm.variances}
    peer = GaussianMixture(12, covariance_type="diag", max_iter=1, **start).fit(frames.astype(float))
    ours = gmm.reestimated(gmm.statistics(frames[:777]) + gmm.statistics(frames[777:]), 0)
    assert_allclose(ours.weights, peer.weights_, atol=1e-5)
    assert_allclose(ours.means, peer.means_, atol=1e-3)
    assert_allclose(ours.variances, peer.covariances_, atol=1e-3)


def test_softened_and_hinted_posteriors(gmm, frames):
    rng = np.random.default_rng(0)
    boosts, labels = rng.normal(size=(12, 3)).astype(np.float32), rng.integers(3, size=len(frames))
    posteriors = softmax(0.5 * joint(gmm, frames) + boosts[:, labels].T, axis=1)
    counts, sums = gmm.softened(0.5).centred_sums(frames, (boosts, labels))
    assert_allclose(counts, posteriors.sum(axis=0), rtol=1e-4)
    assert_allclose(sums, (posteriors.T @ frames - counts[:, None] * gmm.means) / np.sqrt(gmm.variances), atol=0.02)


def test_training_finds_separated_clusters():
    rng = np.random.default_rng(0)
    centres = np.array([[-6, -6], [-2, -2], [2, 2], [6, 6]])
    trained = train_gmm((centres[rng.integers(4, size=4000)] + rng.normal(0, 0.4, (4000, 2))).astype("f4"), 4, 60)
    assert_allclose(trained.means[trained.means[:, 0].argsort()], centres, atol=0.1)


def test_sizes_shrink_only_on_little_data():
    assert [components_for(frames, 2048) for frames in (0, 999, 204_800)] == [1, 8, 2048]


def test_top_n_scores_match_adapting_and_scoring_model_by_model(gmm, frames, monkeypatch):
    monkeypatch.setattr(gmm_scoring, "BLOCK_FRAMES", 700)
    monkeypatch.setattr(gmm_scoring, "HELD_FRAMES", 1400)
    tests, offsets, expected = [frames[:50], frames[50:2000], frames[2000:2300]], [], []
    for enrolment in (frames[3000:3400] + 0.5, frames[4000:] * 0.7):
        posteriors = softmax(joint(gmm, enrolment), axis=1)
        counts = posteriors.sum(axis=0)[:, None]
        share = counts / (counts + 16)
        means = share * (posteriors.T @ enrolment) / counts + (1 - share) * gmm.means
        for test in tests:
            top = np.argsort(-joint(gmm, test), axis=1)[:, :5]
            speaker, world = (logsumexp(np.take_along_axis(joint(gmm, test, m), top, 1), 1) for m in (means, None))
            expected.append((speaker - world).mean())
        statistics = gmm.statistics(enrolment, squares=False)
        offsets.append(gmm.mean_offsets(statistics.counts, statistics.sums, 16))
    found = gmm_scoring.ModelBank(gmm, offsets).mean_log_ratios(tests, 5)
    assert_allclose(found.ravel(), expected, atol=1e-4)


def test_mllr_recovers_a_transform_and_shrinks_to_the_identity(gmm):
    transform = np.eye(4, 5) + np.random.default_rng(0).normal(0, 0.2, (4, 5))
    counts = np.full(12, 1000.0)
    sums = counts[:, None] * (np.column_stack([gmm.means, np.ones(12)]) @ transform.T)
    assert_allclose(MllrEstimator(gmm.means, gmm.variances, 1e-3).transform(counts, sums), transform, atol=1e-3)
    assert_allclose(MllrEstimator(gmm.means, gmm.variances, 10).transform(0 * counts, 0 * sums), np.eye(4, 5))


def test_ivectors_match_their_definition_and_em_finds_the_subspace():
    rng = np.random.default_rng(0)
    truth, counts = rng.normal(size=(6, 3, 2)), rng.uniform(1, 20, (800, 6, 1))
    sums = counts * np.einsum("cdr,sr->scd", truth, rng.normal(size=(800, 2))) + counts**0.5 * rng.normal(
        size=(800, 6, 3)
    )
    statistics = np.concatenate([counts, sums], axis=2).astype(np.float32)
    flat = truth.reshape(-1, 2)
    precision = np.eye(2) + (flat.T * counts[0].repeat(3)) @ flat
    found = TotalVariability(truth).posteriors(statistics[:1])[0][0]
    assert_allclose(found, np.linalg.solve(precision, flat.T @ sums[0].ravel()), rtol=1e-3)

    space = TotalVariability(rng.normal(size=(6, 3, 2)))
    for _ in range(10):
        space = TotalVariability(space.reestimated(space.accumulate(statistics)))
    learnt = space.loadings.reshape(-1, 2)
    assert np.linalg.norm(learnt @ learnt.T - flat @ flat.T) < 0.15 * np.linalg.norm(flat @ flat.T)
