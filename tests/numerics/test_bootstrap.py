import numpy as np
import pytest
from generated_scores import generate
from numpy.testing import assert_allclose
from scipy.stats import binomtest

from srefuse.numerics import metrics
from srefuse.numerics.bootstrap import SpeakerBootstrap, compare_errors, interval


def trial_weights(bootstrap):
    """(draws, trials): how often each trial occurs."""
    return bootstrap.counts[bootstrap.rows].prod(axis=1).T


@pytest.mark.parametrize(("decimals", "system", "sign"), [(0, 0, 1), (9, 0, 1), (1, 3, 1), (9, 0, -1), (-3, 0, 1)])
def test_each_draw_equals_the_metrics_of_its_repeated_trials(decimals, system, sign):
    data = generate(0, trials=3000, speakers=12)
    scores = (sign * data.scores[:, system] + 5).round(decimals)
    bootstrap = SpeakerBootstrap(data.speakers, data.is_target, draws=20)
    draws = np.array(bootstrap.metrics(scores))
    for draw in range(20):
        rows = np.arange(len(scores)).repeat(trial_weights(bootstrap)[draw])
        assert_allclose(draws[:, draw], metrics.evaluate(scores[rows], data.is_target[rows])[2:5], atol=1e-9)


def test_a_speaker_counts_on_both_sides_of_a_trial():
    speakers = np.array([["a", "a"], ["b", "b"], ["c", "c"], ["a", "b"], ["c", "a"]])
    bootstrap = SpeakerBootstrap(speakers, speakers[:, 0] == speakers[:, 1], draws=50)
    assert 20 < bootstrap.counts.shape[1] < 50  # draws with no non-target are left out
    for a, b, c, ab, ca in trial_weights(bootstrap):
        assert (a + b + c, ab, ca) == (3, a * b, c * a)


def test_intervals_cover_the_truth_where_speakers_differ():
    covered = 0
    speakers = np.array([(m, t) for m in range(30) for t in [*range(30), *[m] * 20]])
    is_target = speakers[:, 0] == speakers[:, 1]
    for seed in range(60):
        random = np.random.default_rng(seed)
        targets = 2 + 0.8 * random.normal(size=30)[speakers[:, 0]] + 0.6 * random.normal(size=len(speakers))
        scores = np.where(is_target, targets, random.normal(size=len(speakers)))
        low, high = interval(SpeakerBootstrap(speakers, is_target, draws=200).metrics(scores).eer)
        covered += low < 15.87 < high  # two unit Gaussians, 2 apart
    assert covered >= 52


def test_pairing_finds_a_difference_that_overlapping_intervals_hide():
    data = generate(1, trials=20000, speakers=20)
    good = data.scores[:, 0]
    worse = good + 0.4 * np.random.default_rng(9).normal(size=len(good))
    bootstrap = SpeakerBootstrap(data.speakers, data.is_target)
    a, b = bootstrap.metrics(good).eer, bootstrap.metrics(worse).eer
    assert interval(a)[1] > interval(b)[0]
    assert interval(b - a)[0] > 0


def test_misses_and_false_alarms_are_tested_apart():
    is_target = np.arange(200) < 100
    a, b = is_target.copy(), is_target.copy()
    a[:14], b[12:15] = False, False
    a[100:104], b[110:114] = True, True
    misses, false_alarms = compare_errors(a, b, is_target)
    assert_allclose(misses, (14, 3, binomtest(1, 13).pvalue))
    assert false_alarms == (4, 4, 1)


def test_partitions_are_equalised_anew_in_each_draw():
    data = generate(2, trials=2000, speakers=8)
    scores = (data.scores[:, 0] + 5).round(1)
    partitions = np.where(data.is_target, data.speakers[:, 0], data.speakers[:, 1] // 3) * 2  # some draws lack one
    bootstrap = SpeakerBootstrap(data.speakers, data.is_target, draws=20, partitions=partitions)
    draws = np.array(bootstrap.metrics(scores))
    for draw, repeats in enumerate(trial_weights(bootstrap)):
        rows = np.arange(len(scores)).repeat(repeats)
        weights = metrics.equal_weights(partitions[rows], data.is_target[rows])
        expected = metrics.evaluate(scores[rows], data.is_target[rows], weights=weights)
        assert_allclose(draws[:, draw], expected[2:5], atol=1e-9)
