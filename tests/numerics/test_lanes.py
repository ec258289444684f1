import os
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax
from scipy.stats import norm

from srefuse.numerics import gmm_kernels, lanes
from srefuse.numerics.gmm import Gmm, expand
from srefuse.numerics.gmm_scoring import ModelBank

SIZES = st.sampled_from([1, 5, 6, 7, 16, 17, 63, 64, 65, 97, 130])  # around the edges of rows, panels and blocks


def mixture(components, dimensions, count):
    """A GMM, frames, and the log(weight x density) of each pair, given the means."""
    rng, shape = np.random.default_rng(components + count), (components, dimensions)
    gmm = Gmm(rng.dirichlet(np.full(components, 5)), rng.normal(size=shape), rng.uniform(0.3, 1.5, shape))
    frames = rng.normal(size=(count, dimensions)).astype(np.float32)
    return gmm, frames, lambda means: np.log(gmm.weights) + norm.logpdf(frames[:, None], means, gmm.deviations).sum(2)


@given(SIZES, SIZES, st.booleans())
def test_multiply_writes_its_rows_and_no_others(rows, inner, add):
    rng = np.random.default_rng(rows)
    left, right, out = (rng.random(s, "f4") for s in [(rows, inner), (inner, lanes.LANES), (rows + 6, lanes.LANES)])
    expected = np.vstack([left @ right + add * out[:rows], out[rows:]])
    lanes.multiply(left, right, out, add)
    assert_allclose(out, expected, rtol=1e-5)


@given(SIZES, SIZES, st.sampled_from([1, 1024, 2100]))
def test_inner_products_match_numpy(few, many, dimensions):
    left, right = np.vsplit(np.random.default_rng(few).random((few + many, dimensions), "f4"), [few])
    assert_allclose(lanes.inner_products(lanes.to_panels(left), few, right), left @ right.T, rtol=1e-4)


def test_exp_is_as_exact_as_float32_allows():
    @numba.njit
    def apply(panel):
        for index in range(len(panel)):
            lanes.store(panel, index, lanes.exp(lanes.load(panel, index)))

    values = np.append(np.linspace(-70, 50, 64 * 500 - 1), -np.inf).astype(np.float32).reshape(-1, lanes.LANES)
    apply(found := values.copy())
    assert (np.abs(found / np.exp(values.clip(-50).astype(float)) - 1) < 3e-7 * (1 + np.abs(values))).all()


@given(SIZES, st.integers(1, 9), SIZES, st.booleans())
def test_statistics_match_their_definition(components, dimensions, count, squares):
    gmm, frames, joint = mixture(components, dimensions, count)
    found, posteriors = gmm.statistics(frames, squares), softmax(joint(gmm.means), axis=1)
    assert_allclose(found.counts, posteriors.sum(axis=0), atol=1e-3)
    assert_allclose(found.sums, posteriors.T @ frames, atol=1e-3)
    assert_allclose(found.squares, posteriors.T @ frames[:, : dimensions * squares] ** 2, atol=1e-3)
    assert_allclose(found.log_likelihood, logsumexp(joint(gmm.means), axis=1).sum(), rtol=1e-5)


@given(SIZES, st.sampled_from([1, 9, 39, 70]), SIZES, st.sampled_from([1, 2]), st.sampled_from([0.01, 3.0, 9.0]))
def test_pruned_moments_match_their_definition(components, dimensions, count, degree, depth):
    gmm, frames, joint = mixture(components, dimensions, count)
    below = joint(gmm.means) - joint(gmm.means).max(axis=1, keepdims=True)
    is_clear = (np.abs(below + depth) > 1e-3).all(axis=1)  # rounding cannot decide for these frames
    posteriors = softmax(np.where(below > -depth, below, -np.inf), axis=1)[is_clear]
    panels = gmm_kernels.component_panels(gmm.coefficients)
    found, _ = gmm_kernels.pruned_moments(panels, components, frames[is_clear], degree, depth)
    assert_allclose(found, posteriors.T @ expand(frames[is_clear])[:, : 1 + degree * dimensions], atol=5e-3)


@given(SIZES, st.integers(1, 4), SIZES, st.integers(0, 2))
def test_moments_by_state_are_those_of_each_mixture_on_its_frames(size, states, count, degree):
    gmm, frames, joint = mixture(size * states, 3, count)
    path = np.random.default_rng(count).integers(-1, states + 1, count)
    is_own = path[:, None] == np.arange(size * states) // size
    own = np.where(is_own, joint(gmm.means), -np.inf)[is_own.any(axis=1)]
    panels = np.stack([gmm_kernels.component_panels(part) for part in np.split(gmm.coefficients, states)])
    found, log_likelihood = gmm_kernels.moments_by_state(panels, size, frames, path, degree)
    expected = softmax(own, axis=1).T @ expand(frames[is_own.any(axis=1)])[:, : 1 + 3 * degree]
    assert_allclose(found, expected, atol=1e-3)
    assert_allclose(log_likelihood, logsumexp(own, axis=1).sum(), rtol=1e-5)


def test_an_hour_of_frames_loses_no_precision():
    gmm, frames, _ = mixture(3, 2, 100)
    assert_allclose(gmm.statistics(np.tile(frames, (3600, 1))).counts, 3600 * gmm.statistics(frames).counts, rtol=1e-5)


@given(SIZES, st.integers(1, 4), SIZES, st.integers(1, 7))
def test_the_best_components_match_their_definition(size, groups, count, top):
    gmm, frames, joint = mixture(size * groups, 3, count)
    expected, (indices, values) = joint(gmm.means), gmm.top_components(frames, top)
    assert_allclose(values, -np.sort(-expected)[:, :top], atol=1e-4)
    assert_allclose(np.take_along_axis(expected, indices, 1), values, atol=1e-4)
    best = gmm_kernels.best_of_groups(gmm.coefficients, size, frames)
    assert_allclose(best, expected.reshape(count, groups, size).max(axis=2), atol=1e-4)


@given(st.integers(1, 9), SIZES, SIZES)
def test_a_bank_scores_as_its_models_do_one_by_one(components, models, count):
    gmm, frames, joint = mixture(components, 3, count)
    offsets = np.random.default_rng(0).normal(0, 0.3, (models, components, 3))
    adapted = np.array([logsumexp(joint(gmm.means + offset * gmm.deviations), axis=1) for offset in offsets])
    expected = adapted - logsumexp(joint(gmm.means), axis=1)
    assert_allclose(ModelBank(gmm, offsets).frame_log_ratios(frames, components).T, expected, atol=1e-4)


def test_frames_of_another_dimension_are_refused_and_wild_ones_stay_in_bounds():
    gmm, frames, _ = mixture(7, 3, 20)
    for method in gmm.statistics, lambda frames: gmm.top_components(frames, 2):
        with pytest.raises(ValueError, match="do not fit"):
            method(frames[:, :2])
    assert set(gmm.top_components(frames * 1e30, 3)[0].ravel()) <= set(range(7))


@pytest.mark.skipif(lanes.LANES == 16, reason="the other tests have used the narrow rows")
def test_a_processor_with_narrower_registers_passes_too(tmp_path):
    narrow = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__]
    run = subprocess.run(
        command, env=os.environ | narrow, cwd=Path(__file__).parents[2], capture_output=True, text=True
    )
    assert run.returncode == 0 and "1 skipped" in run.stdout, run.stdout
