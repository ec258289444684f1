"""class_logistic on raw vectors, in which it has to find the classes itself."""

from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose

from srefuse.errors import InputError
from srefuse.fusion import combiner, load_fuser, save_fuser
from srefuse.fusion.classes import trial_vectors
from srefuse.fusion.views import distinct_sides, nuisance_view, principal_view
from srefuse.kinds.dynamics import Dynamics
from srefuse.numerics.metrics import act_dcf, cllr, min_dcf

SIDES = 12


class Trials(NamedTuple):
    scores: np.ndarray
    is_target: np.ndarray
    speakers: np.ndarray
    vectors: np.ndarray
    pair: np.ndarray  # the true channels


def generate(seed, speakers=40, effect="offset", trials=8000):
    """The first stream is noise. In the second, the voice fills the first axes, and the channel the weaker last."""
    random = np.random.default_rng(seed)
    channel = random.integers(2, size=(speakers, SIDES))
    level = random.normal(size=channel.shape) if effect == "smooth" else 2 * channel - 1
    sides = random.normal(size=(2, speakers, SIDES, 6)) / 4
    sides[1, :, :, :3] += 2 * random.normal(size=(speakers, 1, 3))
    sides[1, :, :, 5] += level
    is_target, model = random.random(trials) < 0.1, random.integers(speakers, size=trials)
    test = np.where(is_target, model, (model + random.integers(1, speakers, size=trials)) % speakers)
    ends = [(who, random.integers(SIDES // 2, size=trials) * 2 + end) for end, who in enumerate((model, test))]
    alike = (level[ends[0]] * level[ends[1]])[:, None]
    separation = np.where(alike > 0, [3.5, 0.3], [0.3, 3.5]) if effect == "weights" else np.array([3, 1.5])
    scores = random.normal(size=(trials, 2)) + separation * is_target[:, None]
    scores += alike * (effect in ("offset", "smooth"))
    vectors = trial_vectors(*([stream[end] for stream in sides] for end in ends))
    return Trials(scores, is_target, np.column_stack([model, test]), vectors, 2 * channel[ends[0]] + channel[ends[1]])


def trained(data, method="class_logistic", **settings):
    return combiner(method, **settings).fit(data.scores, data.is_target, vectors=data.vectors, speakers=data.speakers)


@pytest.fixture(scope="module")
def fuser():
    return trained(generate(0), nonnegative=True)


@pytest.mark.parametrize(("effect", "ratio"), [("offset", 0.6), ("smooth", 0.65), ("weights", 0.6), ("none", 1.03)])
def test_it_gains_on_new_speakers_however_the_channel_acts(effect, ratio):
    train, test = generate(1, effect=effect), generate(2, effect=effect, trials=20000)
    plain, found = (trained(train, m).llr(test.scores, vectors=test.vectors) for m in ("logistic", "class_logistic"))
    assert cllr(found, test.is_target) < ratio * cllr(plain, test.is_target)


def test_the_classes_are_the_channel_pairs_and_each_is_calibrated(fuser):
    test = generate(3, trials=30000)
    classes, fused, _ = fuser.with_and_without_classes(test.scores, vectors=test.vectors)
    assert np.mean(classes.argmax(axis=1) == test.pair) > 0.99
    for rows in (test.pair == pair for pair in range(4)):
        assert act_dcf(fused[rows], test.is_target[rows]) < min_dcf(fused[rows], test.is_target[rows]) + 0.03


def test_a_long_list_loses_little_by_sampling_easy_trials(fuser, monkeypatch):
    monkeypatch.setattr("srefuse.fusion.combiners.class_logistic.MAX_TRIALS", 3000)
    test = generate(3, trials=20000)
    whole, sampled = (
        cllr(each.llr(test.scores, vectors=test.vectors), test.is_target)
        for each in (fuser, trained(generate(0), nonnegative=True))
    )
    assert 0 < abs(sampled / whole - 1) < 0.03


def test_the_nuisance_view_leaves_out_the_voice():
    data = generate(0)
    sides = distinct_sides(data.vectors, 1)
    nuisance, principal = nuisance_view(1, sides, data.vectors, data.is_target), principal_view(1, sides)
    assert np.abs(nuisance.axes[:3]).max() < 0.1 < 0.9 < nuisance.axes[5, 0]
    assert np.abs(principal.axes[5]).max() < 0.1


def test_a_model_of_many_sides_has_the_same_nuisance_view():
    data = generate(0)
    data.vectors[:, 1, 0, 3:] /= np.sqrt(8)  # the voice stays, and the rest averages out
    assert nuisance_view(1, distinct_sides(data.vectors, 1), data.vectors, data.is_target).axes[5, 0] > 0.9


def test_a_stored_one_scores_each_trial_alone_and_its_parts_add_up(fuser, tmp_path):
    test = generate(3, trials=50)
    save_fuser(tmp_path / "model", fuser)
    loaded, llrs = load_fuser(tmp_path / "model"), fuser.llr(test.scores, vectors=test.vectors)
    assert_allclose([loaded.llr(test.scores[[n]], vectors=test.vectors[[n]])[0] for n in range(50)], llrs)
    offsets = loaded.llr(np.tile(loaded.scaling_["mean"], (50, 1)), vectors=test.vectors)
    assert_allclose(loaded.parts(test.scores, vectors=test.vectors).sum(axis=1) + offsets, llrs)


def test_an_unknown_vector_takes_the_shared_combiner(fuser):
    train, test = generate(0), generate(3, trials=50)
    test.vectors[:, 1, 0] = np.nan
    assert_allclose(
        fuser.llr(test.scores, vectors=test.vectors), trained(train, "logistic", nonnegative=True).llr(test.scores)
    )
    train.vectors[::7, 1, 1] = np.nan
    assert np.isfinite(trained(train).llr(train.scores, vectors=train.vectors)).all()


def test_vectors_far_from_the_training_move_the_ratio_within_bounds(fuser):
    test = generate(3, trials=500)
    usual, far = (fuser.llr(np.zeros((500, 2)), vectors=factor * test.vectors) for factor in (1, 1e6))
    assert np.ptp(far) < 2 * np.ptp(usual)


@pytest.mark.parametrize("case", ["few speakers", "constant", "unknown"])
def test_without_usable_vectors_it_is_logistic(case):
    data = generate(0, speakers=16 if case == "few speakers" else 40)
    if case != "few speakers":
        data.vectors[:] = 3 if case == "constant" else np.nan
    assert_allclose(trained(data).llr(data.scores, vectors=data.vectors), trained(data, "logistic").llr(data.scores))


def test_missing_or_misshapen_vectors_are_named(fuser):
    with pytest.raises(InputError, match="2 streams of vectors, but is given 0"):
        fuser.llr([[0, 0]])
    with pytest.raises(InputError, match="trial_vectors"):
        fuser.llr([[0, 0]], vectors=np.zeros((1, 6)))


def test_dynamics_follow_noise_and_not_gain_or_colouring():
    class Side(dict):
        def samples(self):
            return self["audio"]

    def dynamics(samples):
        return Dynamics().extractor({}, {})(Side(audio=samples.astype("f"), vad=np.ones(800)))

    random = np.random.default_rng(0)
    speech = random.normal(size=64000) * np.repeat(10 ** random.uniform(-3, -1, 40), 1600)
    assert_allclose(dynamics(3 * np.convolve(speech, [1, 0.5])), dynamics(speech), atol=0.05)
    assert (dynamics(speech + 0.01 * random.normal(size=64000)) < 0.7 * dynamics(speech)).all()
