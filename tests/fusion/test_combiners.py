import subprocess
import sys

import numpy as np
import pytest
from generated_scores import generate
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import least_squares
from scipy.special import expit
from scipy.stats import zscore
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import PolynomialFeatures
from sklearn.svm import LinearSVC

from srefuse.errors import InputError
from srefuse.files.models import save_model
from srefuse.fusion import LinearCombiner, calibrate, combiner, combiners, load_fuser, methods, save_fuser
from srefuse.fusion.classes import model_mean, trial_classes
from srefuse.numerics.metrics import best_threshold, cllr, eer, evaluate

TRAIN, TEST = generate(0), generate(1)
each_method = pytest.mark.parametrize("method", methods())


def trained(method, data=TRAIN, **settings):
    return combiner(method, **settings).fit(data.scores, data.is_target, data.classes, speakers=data.speakers)


def balanced(is_target, prior, posterior=1):
    posterior = posterior * np.ones(len(is_target))
    shares = np.where(is_target, prior / posterior[is_target].sum(), (1 - prior) / posterior[~is_target].sum())
    return posterior * shares


def slow_least_squares(data, posterior, scores):
    root = np.sqrt(balanced(data.is_target, 0.09, posterior))
    design = np.column_stack([data.scores, np.ones(len(root))])
    *weights, offset = np.linalg.lstsq(design * root[:, None], (2 * data.is_target - 1) * root)[0]
    return scores @ weights + offset


@each_method
def test_fusion_beats_the_average_system_and_is_calibrated(method):
    llrs = trained(method).llr(TEST.scores, TEST.classes)
    result = evaluate(llrs, TEST.is_target)
    assert result.eer < eer(TEST.scores[:, 1 if method == "vote" else 0], TEST.is_target)
    assert result.act_dcf < (1.2 if method == "vote" else 1.1) * result.min_dcf


@each_method
def test_a_stored_combiner_repeats_itself_trial_by_trial(method, tmp_path):
    fuser = trained(method)
    save_fuser(tmp_path / "a", fuser, hard=True)
    save_fuser(tmp_path / "b", trained(method), hard=True)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    loaded = load_fuser(tmp_path / "a")
    assert loaded.notes_ == {"hard": True}
    assert_array_equal(loaded.predict(TEST.scores, TEST.classes), fuser.predict(TEST.scores, TEST.classes))
    assert_allclose(loaded.llr(TEST.scores[7:8], TEST.classes[7:8]), fuser.llr(TEST.scores, TEST.classes)[7:8])


@each_method
def test_the_scale_of_an_input_does_not_matter(method):
    def rescaled(data):
        return data._replace(scores=data.scores * [1e-6, 1e6, 1, 3] + [0, 1e7, -1e3, 0])

    ours = trained(method, rescaled(TRAIN)).llr(rescaled(TEST).scores, TEST.classes)
    assert_allclose(ours, trained(method).llr(TEST.scores, TEST.classes), atol=0.3 if method == "poly_svm" else 1e-4)


@each_method
@pytest.mark.parametrize("trials", [2, 5, 40])
def test_separable_tiny_data_with_constant_and_repeated_inputs(method, trials):
    is_target = np.arange(trials) % 3 == 0
    good = 4.0 * is_target + np.linspace(0, 1, trials)
    scores, classes = np.column_stack([good, good, np.full(trials, 0.1)]), np.eye(3)[np.arange(trials) % 2]
    fuser = combiner(method).fit(scores, is_target, classes)
    llrs = fuser.llr(scores, classes)
    assert eer(llrs, is_target) == 0
    assert np.abs(llrs).max() < 15
    assert_allclose(fuser.llr(scores + np.array([0, 0, 50]), classes), llrs)


@each_method
def test_inputs_that_are_all_constant_give_no_evidence(method):
    data = TRAIN._replace(scores=np.ones((len(TRAIN.scores), 2)), classes=np.ones((len(TRAIN.scores), 1)))
    assert_allclose(trained(method, data).llr(data.scores, data.classes), 0, atol=1e-3)


@pytest.mark.parametrize("method", [m for m in methods() if isinstance(combiner(m), LinearCombiner)])
def test_a_part_is_what_the_ratio_loses_without_that_system(method):
    fuser = trained(method, generate(2, classes_matter=True))
    without = np.where([False, True, False, False], fuser.scaling_["mean"], TEST.scores)
    lost = fuser.llr(TEST.scores, TEST.classes) - fuser.llr(without, TEST.classes)
    assert_allclose(fuser.parts(TEST.scores, TEST.classes)[:, 1], lost, atol=1e-9)


def test_least_squares_is_weighted_to_the_papers_prior():
    assert_allclose(trained("least_squares").decision_function(TEST.scores), slow_least_squares(TRAIN, 1, TEST.scores))


def test_class_dependent_follows_equation_1_and_backs_off():
    classes = np.column_stack([TRAIN.classes * 0.999, np.full(len(TRAIN.classes), 0.001)])
    shares = np.random.default_rng(0).dirichlet(np.ones(5), len(TEST.scores))
    outputs = [slow_least_squares(TRAIN, posterior, TEST.scores) for posterior in [*classes.T[:4], 1]]
    fuser = trained("class_dependent", TRAIN._replace(classes=classes))
    assert fuser.model_["is_own"].tolist() == [True] * 4 + [False]
    assert_allclose(fuser.decision_function(TEST.scores, shares), (shares * np.transpose(outputs)).sum(axis=1))
    assert_allclose(fuser.decision_function(TEST.scores, 0 * shares), outputs[-1])


def test_perceptron_minimises_the_squared_error_of_a_sigmoid():
    design = np.column_stack([zscore(TRAIN.scores), np.ones(len(TRAIN.scores))])
    root = np.sqrt(balanced(TRAIN.is_target, 0.09))
    slow = least_squares(lambda c: root * (expit(design @ c) - TRAIN.is_target), np.zeros(5), ftol=1e-14).x
    assert_allclose(trained("perceptron", penalty=1e-9).decision_function(TRAIN.scores), design @ slow, atol=5e-3)


def test_class_perceptron_averages_outputs_normalised_on_the_tuning_trials():
    outputs = [trained(m).decision_function(TEST.scores, TEST.classes) for m in ("perceptron", "class_dependent")]
    fuser = trained("class_perceptron").tune(TEST.scores, TEST.is_target, TEST.classes)
    assert_allclose(fuser.decision_function(TEST.scores, TEST.classes), zscore(outputs, axis=1).mean(axis=0), atol=1e-9)


def test_poly_svm_is_the_mean_of_three_svms():
    data, outputs = generate(3, trials=1500, systems=3), []
    weights = balanced(data.is_target, combiner("poly_svm").prior)
    for order in (1, 2, 3):
        terms = PolynomialFeatures(order, include_bias=False).fit_transform(zscore(data.scores))
        terms /= np.sqrt(weights @ terms**2 * terms.shape[1])
        svm = LinearSVC(loss="hinge", max_iter=100_000, random_state=0).fit(terms, data.is_target, 1500 * weights)
        outputs.append(svm.decision_function(terms))
    assert_allclose(trained("poly_svm", data).decision_function(data.scores), np.mean(outputs, axis=0), atol=0.15)


def test_poly_svm_loses_little_by_sampling_easy_trials(monkeypatch):
    data = generate(4, trials=30000, classes_matter=True)
    whole = eer(trained("poly_svm", data).decision_function(data.scores), data.is_target)
    monkeypatch.setattr("srefuse.fusion.combiners.poly_svm.MAX_VALUES", 1)
    assert 0 < abs(eer(trained("poly_svm", data).decision_function(data.scores), data.is_target) / whole - 1) < 0.06


def test_vote_takes_the_majority_and_breaks_ties_by_the_mean_margin():
    margins = (TEST.scores - [best_threshold(s, TRAIN.is_target) for s in TRAIN.scores.T]) / TRAIN.scores.std(axis=0)
    votes = (margins >= 0).sum(axis=1)
    expected = np.where(votes == 2, margins.mean(axis=1) > 0, votes > 2)
    assert set(expected[votes == 2]) == {True, False}
    assert_array_equal(trained("vote").predict(TEST.scores), expected)


def test_logistic_and_calibration_agree_with_scikit_learn():
    def peer(scores):
        model = LogisticRegression(C=1e9, tol=1e-10, solver="newton-cholesky")
        model.fit(scores, TRAIN.is_target, balanced(TRAIN.is_target, 1 / 10.9))
        return model.decision_function(scores) + np.log(9.9)

    exact = trained("logistic", penalties=[1e-9])
    assert_allclose(exact.decision_function(TRAIN.scores), peer(TRAIN.scores), atol=1e-5)
    assert_allclose(trained("logistic").llr(TRAIN.scores), peer(TRAIN.scores), atol=0.05)
    first = TRAIN.scores[:, 0]
    assert_allclose(calibrate(first, TRAIN.is_target).llr(first), peer(first[:, None]), atol=0.05)
    assert_allclose(calibrate(-first, TRAIN.is_target).llr(first), 0, atol=1e-6)


def test_held_out_speakers_choose_a_penalty_that_helps_with_many_inputs():
    gains = []
    for seed in range(4):
        few, new = generate(seed, 4000, systems=30, speakers=8), generate(9, 20000, systems=30)
        few, new = (data._replace(scores=data.scores + 3 * data.scores[:, :1]) for data in (few, new))
        plain, chosen = trained("logistic", few), trained("logistic", few, penalties=[0.001, 0.1, 3, 30])
        gains.append(cllr(plain.llr(new.scores), new.is_target) - cllr(chosen.llr(new.scores), new.is_target))
    assert np.mean(gains) > 0


def test_nonnegative_leaves_out_a_system():
    flipped = TRAIN._replace(scores=TRAIN.scores * [1, -1, 1, 1])
    assert trained("logistic", flipped).shared_weights_[1] < 0
    assert trained("logistic", flipped, nonnegative=True).shared_weights_[1] == 0


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("classes_matter", [False, True])
def test_class_logistic_never_loses_and_wins_where_classes_matter(seed, classes_matter):
    train, test = (generate(s, trials, classes_matter=classes_matter) for s, trials in ((seed, 4000), (99, 20000)))
    plain, by_class = (
        cllr(trained(method, train).llr(test.scores, test.classes), test.is_target)
        for method in ("logistic", "class_logistic")
    )
    assert by_class < plain * (0.6 if classes_matter else 1.002)


def test_quality_measures_are_used_only_where_they_help():
    train, test = (np.random.default_rng(seed).uniform(-2, 2, (6000, 2)) for seed in (5, 6))
    shifted = combiner("class_logistic").fit(TRAIN.scores + 2 * train[:, :1], TRAIN.is_target, quality=train)
    clean = trained("logistic").llr(TEST.scores)
    assert cllr(shifted.llr(TEST.scores + 2 * test[:, :1], quality=test), TEST.is_target) < 1.02 * cllr(
        clean, TEST.is_target
    )
    train[::5], test[::5] = np.nan, np.nan
    useless = combiner("class_logistic").fit(TRAIN.scores, TRAIN.is_target, quality=train)
    assert cllr(useless.llr(TEST.scores, quality=test), TEST.is_target) < 1.01 * cllr(clean, TEST.is_target)


def test_quality_moves_the_offset_only_within_bounds():
    quality = np.random.default_rng(5).uniform(-1, 1, (6000, 1))
    fuser = combiner("logistic").fit(TRAIN.scores + 2 * quality, TRAIN.is_target, quality=quality)
    usual, high, far, farther = fuser.llr(TEST.scores[[0] * 4], quality=[0, 1, 10, 1000])
    assert usual - 1 > high > far == farther


@pytest.mark.parametrize("method", ["logistic", "class_logistic"])
@pytest.mark.parametrize(("speakers", "trials", "is_used"), [(6, 6000, False), (60, 1000, False), (60, 6000, True)])
def test_quality_needs_enough_speakers_and_targets(method, speakers, trials, is_used):
    train, quality = generate(0, trials, speakers=speakers), np.random.default_rng(5).uniform(-1, 1, (trials, 1))
    shifted = train.scores + 2 * quality
    fuser = combiner(method).fit(shifted, train.is_target, quality=quality, speakers=train.speakers)
    low, high = fuser.llr(TEST.scores[[0, 0]], quality=[-1, 1])
    assert (low != high) == is_used


def test_classes_are_products_of_posteriors():
    models, tests = np.array([[0.25, 0.75], [np.nan, np.nan]]), np.array([[0.6, 0.4, 0], [1, 0, 0]])
    assert_allclose(trial_classes(models, tests), [[0.15, 0.1, 0, 0.45, 0.3, 0], [0] * 6])
    assert_allclose(trial_classes(models, tests, hard=True), [[0, 0, 0, 1, 0, 0], [0] * 6])
    assert_allclose(model_mean(np.vstack([models, [0.75, 0.25]])), [0.5, 0.5])


def test_scikit_learn_can_search_settings():
    search = GridSearchCV(combiner("logistic"), {"nonnegative": [True, False]}, scoring="roc_auc", cv=2)
    assert search.fit(TRAIN.scores * [-1, 1, 1, 1], TRAIN.is_target).best_params_ == {"nonnegative": False}


def test_a_new_combiner_is_one_file(tmp_path, monkeypatch):
    (tmp_path / "largest.py").write_text(
        "from srefuse.fusion import Combiner\n\n"
        "class Largest(Combiner):\n"
        "    def train(self, inputs, is_target):\n        return {}\n"
        "    def combine(self, model, inputs):\n        return inputs.scores.max(axis=1)\n"
    )
    monkeypatch.setattr(combiners, "__path__", [*combiners.__path__, str(tmp_path)])
    save_fuser(tmp_path / "model", trained("largest"))
    assert_allclose(load_fuser(tmp_path / "model").decision_function(TRAIN.scores), zscore(TRAIN.scores).max(axis=1))


def test_applying_a_stored_combiner_imports_nothing_heavy(tmp_path):
    save_fuser(tmp_path / "model", trained("class_logistic"))
    program = (
        "import sys; from srefuse.fusion import load_fuser\n"
        "load_fuser(sys.argv[1]).parts([[1, 2, 3, 4]], [[1, 0, 0, 0]])\n"
        "print({'scipy', 'sklearn', 'pyarrow', 'numba'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", program, tmp_path / "model"], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: combiner("logistc"), "did you mean 'logistic'"),
        (lambda: combiner("logistic", non_negative=True), "did you mean 'nonnegative'"),
        (lambda: combiner("logistic", prior=2), "prior = 2"),
        (lambda: combiner("logistic").llr(TEST.scores), "not trained"),
        (lambda: trained("logistic").llr(TEST.scores[:, :3]), "4 systems, but is given 3"),
        (lambda: trained("logistic").llr([[0, 0, np.inf, 0]]), r"scores\[0, 2\] is inf"),
        (lambda: trained("class_dependent").llr(TEST.scores), "needs the trials' classes"),
        (lambda: trained("class_dependent").llr(TEST.scores, 2 * TEST.classes), "sum to 1"),
        (lambda: combiner("vote").fit(TRAIN.scores, TRAIN.is_target[1:]), "one label"),
        (lambda: trained("poly_svm", generate(0, 100, systems=41)), "at most 40 systems"),
    ],
)
def test_misuse_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize(
    ("header", "message"),
    [({}, "not a combiner"), ({"fuser_version": 3}, "upgrade"), ({"fuser_version": 1}, "damaged")],
)
def test_other_model_files_are_refused(tmp_path, header, message):
    save_model(tmp_path / "model", {}, **header)
    with pytest.raises(InputError, match=message):
        load_fuser(tmp_path / "model")
