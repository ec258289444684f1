import numpy as np
import pytest
from generated_scores import generate
from numpy.testing import assert_allclose

from srefuse.errors import InputError
from srefuse.fusion import LinearCombiner, combiner, load_fuser, methods, save_fuser
from srefuse.fusion.side_information import SideInformation

TRAIN, TEST = generate(0, 2000), generate(1, 500)
FAMILIARITY = np.random.default_rng(0).uniform(-0.5, 1.5, 500).clip(0, 1)


def trained(method, **settings):
    return combiner(method, **settings).fit(TRAIN.scores, TRAIN.is_target, TRAIN.classes, speakers=TRAIN.speakers)


@pytest.mark.parametrize("method", methods())
def test_the_ratio_is_shared_by_familiarity(method, tmp_path):
    save_fuser(tmp_path / "model", trained(method, fallback=[1, 3]))
    fuser, main = load_fuser(tmp_path / "model"), trained(method)
    alone = combiner("logistic", prior=main.prior, nonnegative=True).fit(TRAIN.scores[:, [1, 3]], TRAIN.is_target)
    expected = FAMILIARITY * main.llr(TEST.scores, TEST.classes) + (1 - FAMILIARITY) * alone.llr(TEST.scores[:, [1, 3]])
    assert_allclose(fuser.llr(TEST.scores, TEST.classes, familiarity=FAMILIARITY), expected, atol=1e-6)
    decisions = fuser.predict(TEST.scores, TEST.classes, familiarity=np.ones(500))
    assert (decisions == main.predict(TEST.scores, TEST.classes)).all()
    assert (fuser.fallback_systems_, main.fallback_systems_) == (["system2", "system4"], [])
    if isinstance(fuser, LinearCombiner):
        side = {"classes": TEST.classes, "familiarity": FAMILIARITY}
        offsets = fuser.llr(np.tile(fuser.scaling_["mean"], (500, 1)), **side)
        assert_allclose(fuser.parts(TEST.scores, **side).sum(axis=1) + offsets, expected, atol=1e-6)


def test_a_system_that_only_the_fallback_uses_has_weight():
    noisy = TRAIN.scores[:, 0] - 0.3 * TRAIN.scores[:, 1]  # the first, less what the second knows
    scores = np.column_stack([TRAIN.scores[:, 0], noisy])
    plain, backed = (combiner("logistic", nonnegative=True, fallback=f).fit(scores, TRAIN.is_target) for f in ([], [1]))
    assert (plain.weighted_systems_, backed.weighted_systems_) == (["system1"], ["system1", "system2"])


def test_a_trial_has_the_familiarity_of_its_sides_mean_distance():
    models, tests = np.array([[0, 3], [0, 6], [0, 4], [np.nan] * 2]), np.array([[1, 0], [1, 2], [1, 1], [1, 0]])
    of_trials = SideInformation(familiarity="f").of_trials
    assert of_trials({"f": models}, {"f": tests})["familiarity"].tolist() == [1, 0, 0.5, 0]
    assert of_trials({"f": models[:, :1]}, {"f": tests[:, :1]})["familiarity"].tolist() == [0.5, 0.5, 0.5, 0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: trained("logistic", fallback=[4]), "systems are 0 to 3"),
        (lambda: trained("logistic", fallback=[0]).llr(TEST.scores), "needs the trials' familiarity"),
        (lambda: trained("logistic", fallback=[0]).llr(TEST.scores, familiarity=2 * FAMILIARITY), "from 0 to 1"),
    ],
)
def test_misuse_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
