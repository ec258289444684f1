import gzip
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.isotonic import IsotonicRegression

from srefuse.errors import InputError
from srefuse.numerics import metrics
from srefuse.numerics.metrics import Costs

tied = st.lists(st.integers(-4, 4), min_size=1, max_size=12)

# targets, non-targets, EER %, raw minimum cost, raw actual cost, Cllr, minCllr
EVALITA = {
    "": (15252, 9600, 7.7708, 0.034593, 0.035878, 0.2899, 0.2713),
    "TC1": (2542, 1600, 10.6609, 0.041518, 0.042787, 0.3612, 0.3489),
    "TC2": (2542, 1600, 10.6250, 0.044987, 0.048861, 0.3872, 0.3511),
    "TC6": (2542, 1600, 3.9339, 0.018007, 0.018254, 0.1854, 0.1315),
}


def joined(targets, nontargets):
    return np.array([*targets, *nontargets], float), np.arange(len(targets) + len(nontargets)) < len(targets)


def rates_at_every_threshold(scores, is_target):
    thresholds = [*np.unique(scores), np.inf]
    return np.array([[np.mean(scores[is_target] < t), np.mean(scores[~is_target] >= t)] for t in thresholds]).T


@given(tied, tied)
def test_eer_and_min_dcf_match_their_definitions(targets, nontargets):
    scores, is_target = joined(targets, nontargets)
    miss, false_alarm = rates_at_every_threshold(scores, is_target)
    assert_allclose(metrics.eer(scores, is_target), 100 * np.interp(0, miss - false_alarm, miss), atol=1e-9)
    assert_allclose(metrics.min_dcf(scores, is_target), (miss + 9.9 * false_alarm).min())
    assert_allclose(metrics.min_dcf(scores, is_target, Costs(1, 1, 0.9)), (9 * miss + false_alarm).min())


@given(tied, tied, st.sampled_from([0.01, 0.3, 0.9]))
def test_best_threshold_gives_the_minimum_cost(targets, nontargets, prior):
    scores, is_target = joined(targets, nontargets)
    costs = Costs(target_prior=prior)
    rates = metrics.error_rates(scores, is_target, metrics.best_threshold(scores, is_target, costs))
    assert_allclose(costs.dcf(*rates), metrics.min_dcf(scores, is_target, costs))


@pytest.mark.parametrize("decimals", [0, 1, 9])
def test_metrics_agree_with_llreval(decimals):
    pav_rocch = pytest.importorskip("llreval.pav_rocch")
    from llreval import bayes_error_rate, cllr

    random = np.random.default_rng(decimals)
    scores, is_target = joined(random.normal(2, 2, 400).round(decimals), random.normal(-2, 2, 3000).round(decimals))
    ours, prior = metrics.evaluate(scores, is_target), metrics.NIST_COSTS.effective_prior
    pav, log_odds = pav_rocch.PAV(scores, is_target.astype(int)), np.array([math.log(prior / (1 - prior))])
    hull = pav_rocch.ROCCH(pav)
    assert_allclose(ours.cllr, cllr.cllr(scores[is_target], scores[~is_target]))
    assert_allclose(ours.min_cllr, cllr.min_cllr(pav))
    assert_allclose(ours.min_dcf, hull.Bayes_error_rate(log_odds)[0] / prior)
    assert_allclose(ours.act_dcf, bayes_error_rate.fast_Bayes_error_rate(scores, is_target * 1, log_odds)[0] / prior)
    assert 0 <= ours.eer - 100 * hull.EER() < 0.7  # the convex hull lies just under the curve


@pytest.mark.parametrize("condition", EVALITA)
def test_reference_values_of_evalita(shared, condition):
    with gzip.open(shared / "scores/evalita09/ru.2009.table.gz", "rt") as file:
        rows = [row for row in map(str.split, list(file)[1:]) if condition in row[3]]
    result = metrics.evaluate([float(row[8]) for row in rows], [row[10] == "TRUE" for row in rows])
    rounded = [round(x, n) for x, n in zip(np.multiply(result, [1, 1, 1, 0.1, 0.1, 1, 1]), [0, 0, 4, 6, 6, 4, 4])]  # noqa: B905
    assert_allclose(rounded, EVALITA[condition], atol=1e-9)


def test_extremes():
    assert metrics.evaluate([1000, -1000], [1, 0])[2:] == (0, 0, 0, 0, 0)
    assert_allclose(metrics.evaluate([0, 0, 0], [1, -1, -1])[2:], (50, 1, 1, 1, 1))
    assert_allclose(metrics.evaluate([-1000, 1000], [True, False])[2:], (100, 1, 10.9, 1000 / math.log(2), 1))


@pytest.mark.parametrize(
    ("scores", "labels", "message"),
    [
        ([1, 2], [1, 1], "no non-target"),
        ([1, 2], [0, 0], "no target"),
        ([1, np.nan], [1, 0], "index 1 is not finite"),
        ([1, 2, 3], [1, 0], "one score a label"),
        ([1, 2, 3], [1, 0, -1], "labels must be"),
        ([1, 2], ["target", "nontarget"], "labels must be"),
    ],
)
def test_bad_input_is_named(scores, labels, message):
    with pytest.raises(InputError, match=message):
        metrics.evaluate(scores, labels)


@pytest.mark.parametrize("costs", [(0, 1, 0.5), (1, -1, 0.5), (1, 1, 1), (math.inf, 1, 0.5), (1, 1, math.nan)])
def test_impossible_costs_are_refused(costs):
    with pytest.raises(InputError):
        Costs(*costs)


@given(tied, tied, st.randoms())
def test_a_weight_is_as_good_as_repeating_the_trial(targets, nontargets, random):
    scores, is_target = joined(targets, nontargets)
    repeats = np.array([random.randint(1, 4) for _ in scores])
    weighted = metrics.evaluate(scores, is_target, weights=repeats / 7)
    assert_allclose(weighted[2:], metrics.evaluate(scores.repeat(repeats), is_target.repeat(repeats))[2:], atol=1e-9)


@given(st.lists(st.booleans(), min_size=2, max_size=80).filter(lambda labels: len(set(labels)) == 2), st.integers(1, 3))
def test_min_cllr_is_the_cllr_after_isotonic_regression(labels, run):
    is_target, scores = np.array(labels), np.arange(len(labels)) // run
    weights = np.where(is_target, 1 / is_target.sum(), 1 / (~is_target).sum())
    posterior = IsotonicRegression().fit_transform(scores, is_target, sample_weight=weights)
    bits = -weights @ np.log2(np.where(is_target, posterior, 1 - posterior)) / 2
    assert_allclose(metrics.min_cllr(scores, is_target), bits, atol=1e-9)


@pytest.mark.parametrize("weights", [[1], [1, 0], [1, -1], [1, np.nan]])
def test_impossible_weights_are_refused(weights):
    with pytest.raises(InputError, match="weight"):
        metrics.evaluate([1, 0], [1, 0], weights=weights)
