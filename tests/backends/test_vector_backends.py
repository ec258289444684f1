import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from srefuse.backends import _transforms, svm
from srefuse.backends._subsystem import Subsystem
from srefuse.backends.base import Enrolment
from srefuse.backends.cosine import Cosine
from srefuse.backends.plda import Plda
from srefuse.backends.projection_svms import ProjectionSvms
from srefuse.backends.svm import Svm
from srefuse.errors import InputError
from srefuse.numerics import sparse
from srefuse.numerics.metrics import eer

SHARED = {"vectors": "v", "transforms": ["center"], "norm": "none", "cohort_size": 50, "cohort_top": 5}
SVM = {"cost": 1.0, "relative_cost": True, "target_weight": 500.0}


class Side(dict):
    gender, handset = "u", ""

    def __init__(self, vector, speaker=""):
        super().__init__(v=np.asarray(vector, np.float32))
        self.speaker = speaker


def speakers(seed, count):
    """Four sides each. The first three dimensions hold a channel that is far stronger than the speaker."""
    rng = np.random.default_rng(seed)
    spread = np.where(np.arange(30) < 3, 8, 0.5)
    means = rng.normal(size=(count, 30))
    return [
        [Side(mean + spread * rng.normal(size=30), f"{seed}-{n}") for _ in range(4)] for n, mean in enumerate(means)
    ]


BACKGROUND, TESTED = speakers(0, 60), speakers(1, 25)
IMPOSTORS = [sides[1] for sides in BACKGROUND]
TESTS = [sides[3] for sides in TESTED]


def trained(backend):
    model = backend.train(SimpleNamespace(sides=[side for sides in BACKGROUND for side in sides]))
    return Subsystem(backend, model, {}, ["test"])


def scores_of(subsystem, enrolled=TESTED, tests=TESTS):
    impostors = [[side for side in IMPOSTORS if subsystem.backend.is_impostor(side.speaker)]]
    models = subsystem.enroll([Enrolment(sides[:2], "u") for sides in enrolled], impostors)
    cohort = subsystem.enroll([Enrolment(sides[:1], "u", sides[0].speaker) for sides in BACKGROUND], impostors)
    return subsystem.score([(models, cohort)], tests, "u", "test")[0]


def error(backend):
    return eer(scores_of(trained(backend)).ravel(), np.eye(len(TESTED), dtype=bool).ravel())


@pytest.mark.parametrize("transform", ["nap:3", "wccn:6", "lda:20", "residual:3", "whiten:30", "variance", "rank"])
def test_transforms_undo_a_strong_channel(transform):
    transforms = [transform, "center"]
    assert error(Cosine(**SHARED | {"transforms": transforms})) < 5 < 20 < error(Cosine(**SHARED))


BACKENDS = [
    Cosine(**SHARED | {"transforms": ["center", "nap:3"], "norm": "as"}),
    Plda(**SHARED | {"norm": "s"}, shrinkage=0.01),
    Svm(**SHARED | {"transforms": ["variance"], "norm": "zt"}, **SVM),
    ProjectionSvms(**SHARED | {"vectors": ["v"], "transforms": ["variance"], "norm": "t"}, **SVM, axes=15),
]


@pytest.mark.parametrize("backend", BACKENDS, ids=lambda backend: type(backend).__name__)
def test_a_score_separates_speakers_and_depends_on_no_other_trial(backend):
    assert error(backend) < 8
    subsystem = trained(backend)
    assert_allclose(scores_of(subsystem, TESTED[4:5], TESTS[7:8])[0, 0], scores_of(subsystem)[4, 7], atol=5e-3)


@pytest.mark.parametrize("backend", BACKENDS, ids=lambda backend: type(backend).__name__)
def test_a_side_without_a_vector_gives_no_evidence(backend):
    subsystem, empty = trained(backend), Side([])
    scores = scores_of(subsystem, [[empty], [empty, TESTED[0][0]]], [empty, TESTS[0]])
    assert (scores != 0).tolist() == [[False, False], [False, True]]
    assert scores_of(subsystem, [[empty]], [empty]).tolist() == [[0]]


@pytest.mark.parametrize("norm", ["z", "t", "zt", "s", "as"])
def test_normalisations_match_their_definitions(norm):
    scorer = trained(Cosine(**SHARED)).scorer
    (model,) = scorer.enroll([Enrolment(TESTED[0][:2], "u")])
    cohort = scorer.enroll([Enrolment(sides[:1], "u") for sides in BACKGROUND])

    def standardised(score, others):
        others = np.sort(others)[-5:] if norm == "as" else others
        return (score - np.mean(others)) / np.std(others)

    def raw(model, tests):
        return scorer.score([model], tests, "u")[0]

    score, against = raw(model, TESTS[:1])[0], [raw(member, TESTS[:1])[0] for member in cohort]
    z, t = standardised(score, raw(model, IMPOSTORS)), standardised(score, against)
    z_cohort = [standardised(against[n], np.delete(raw(member, IMPOSTORS), n)) for n, member in enumerate(cohort)]
    expected = {"z": z, "t": t, "zt": standardised(z, z_cohort)}.get(norm, (z + t) / 2)
    assert scores_of(trained(Cosine(**SHARED | {"norm": norm})))[0, 0] == pytest.approx(expected, abs=1e-3)


def test_an_svm_never_has_its_own_speaker_among_its_negatives():
    backend = Svm(**SHARED | {"transforms": []}, cost=0.1, relative_cost=False, target_weight=500.0)
    sides = BACKGROUND[0]
    (model,) = trained(backend).scorer.enroll([Enrolment(sides[:1], "u", sides[0].speaker)])
    without = backend.train(SimpleNamespace(sides=[side for others in BACKGROUND[1:] for side in others]))
    assert_allclose(model, backend.scorer(without, {}).enroll([Enrolment(sides[:1], "u")])[0], atol=0.01)


@pytest.mark.parametrize(("name", "hint"), [("napp:3", "'nap'"), ("nap", "nap:40"), ("center:2", "as 'center'")])
def test_a_mistyped_transform_is_explained(name, hint):
    with pytest.raises(InputError, match=hint):
        Cosine(**SHARED | {"transforms": [name]})


@pytest.mark.parametrize("name", _transforms.TRANSFORMS)
def test_a_transform_is_the_same_in_blocks(name, monkeypatch):
    transform, dense = _transforms.TRANSFORMS[name], np.array([side["v"] for sides in BACKGROUND for side in sides])
    for vectors in [dense.clip(0)] + [csr_array(dense.clip(0))] * transform.takes_sparse:
        results = []
        for values in 10**6, 500:
            monkeypatch.setattr(_transforms, "BLOCK_VALUES", values)
            names = [name + ":5" * transform.takes_size]
            results.append(csr_array(_transforms.fit_transforms(names, vectors.copy(), np.arange(240) // 4)[1]))
        assert_allclose(results[0].toarray(), results[1].toarray(), atol=1e-4)


def test_an_svm_holds_its_sparse_background_once(monkeypatch):
    monkeypatch.setattr(_transforms, "BLOCK_VALUES", 2**16)
    monkeypatch.setattr(sparse, "BLOCK_VALUES", 2**17)

    class Unread(int):
        speaker = property(str)

        def __getitem__(self, stream):
            indices = np.flatnonzero(np.random.default_rng(self).random(20_000) < 0.25)
            return sparse.pack(indices, np.ones(len(indices)), 20_000)

    backend = Svm(**SHARED | {"transforms": ["tfllr", "length"]}, **SVM)
    backend.train(SimpleNamespace(sides=list(map(Unread, range(2)))))  # loads the compiled loop
    tracemalloc.start()
    model = backend.train(SimpleNamespace(sides=list(map(Unread, range(400)))))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.4 * (model["values"].nbytes + model["indices"].nbytes)


def sparse_side(rng, entries, speaker=""):
    indices = np.sort(rng.permutation(2000)[:entries])
    return Side(sparse.pack(indices, rng.random(entries), 2000), speaker)


def test_a_sparse_svm_scores_in_its_dual_form_as_its_weights_would():
    rng, backend = np.random.default_rng(0), Svm(**SHARED | {"transforms": []}, **SVM)
    background = [sparse_side(rng, 200, str(number)) for number in range(70)]
    enrolled = [[sparse_side(rng, 200) for _ in range(count)] for count in (1, 12, 3, 0)]
    tests, results = [sparse_side(rng, 300) for _ in range(5)], []
    for form in (lambda side: side), (lambda side: Side(sparse.stack([side["v"]]).toarray()[0], side.speaker)):
        scorer = backend.scorer(backend.train(SimpleNamespace(sides=list(map(form, background)))), {})
        models = scorer.enroll([Enrolment(list(map(form, sides)), "u") for sides in enrolled])
        results.append((scorer, models, scorer.score(models[:3], list(map(form, tests)), "u")))
    (scorer, models, scores), (_, weights, expected) = results
    assert [len(model) for model in models[:2] + models[3:]] == [70 + 2 * 200 + 2, 2001, 0]
    assert_allclose(scores, expected, atol=2e-3)
    assert_allclose(scorer.score(weights[:3], tests, "u"), expected, atol=1e-5)  # as older releases stored them


def test_plda_by_gender_expects_speakers_to_differ_as_their_own_gender_does():
    rng, where = np.random.default_rng(0), {"m": np.arange(30) < 5, "f": np.arange(30) >= 25}

    def people(gender, count):
        means = 2 * where[gender] * rng.normal(size=(count, 30))
        sides = [[Side(mean + rng.normal(size=30), f"{gender}{n}") for _ in range(4)] for n, mean in enumerate(means)]
        for side in (side for own in sides for side in own):
            side.gender = gender
        return sides

    data = SimpleNamespace(sides=[side for gender in "mf" for sides in people(gender, 60) for side in sides])
    tested = people("f", 100)

    def scores(other_gender, gender):
        backend = Plda(**SHARED, shrinkage=0.05, other_gender=other_gender)
        scorer = backend.scorer(backend.train(data), {})
        models = scorer.enroll([Enrolment(sides[:1], gender) for sides in tested])
        return scorer.score(models, [sides[1] for sides in tested], gender)

    own, pooled, wrong = (
        eer(scores(*a).ravel(), np.eye(100, dtype=bool).ravel()) for a in [(0.1, "f"), (1, "f"), (0.1, "m")]
    )
    assert own < pooled < wrong
    assert_allclose(scores(0.999999, "f"), scores(1, "f"), atol=1e-2)
    assert_allclose(scores(0.1, "u"), scores(1, "f"))  # a gender that the background lacks


def long_sides(count, is_sparse, seed):
    """Three sides a speaker, of 3,000 values. Dense ones lie far from the origin, beside their spread."""
    rng, sides = np.random.default_rng(seed), []
    for number in range(count):
        if number % 3 == 0:
            voice = rng.random(3000)
        vector = voice + rng.random(3000)
        at = np.flatnonzero(vector > 1.4)
        sides.append(Side(sparse.pack(at, vector[at], 3000) if is_sparse else vector + 100, f"{seed}-{number // 3}"))
    return sides


@pytest.mark.parametrize(
    ("is_sparse", "transforms", "fitted"),
    [
        (False, ["center"], 90),
        (False, ["rank"], 90),
        (True, ["rank"], 90),
        (True, ["tfllr"], 90),
        (True, ["length"], 20),
    ],
)
def test_a_rounded_background_in_blocks_scores_as_the_exact_one(is_sparse, transforms, fitted, monkeypatch):
    monkeypatch.setattr(svm, "BLOCK_ROWS", 25)
    monkeypatch.setattr(svm, "MAX_FITTED_SIDES", fitted)
    background, tested = [Side([], "mute"), *long_sides(89, is_sparse, 0)], long_sides(30, is_sparse, 1)
    enrolments = [Enrolment(tested[n : n + 1], "u") for n in range(0, 30, 3)]
    enrolments += [Enrolment(tested, "u"), Enrolment(background[70:71], "u", background[70].speaker)]
    found, sizes = [], []
    for is_rounded in False, True:
        backend = Svm(**SHARED | {"transforms": transforms}, **SVM, round_background=is_rounded)
        scorer = backend.scorer(model := backend.train(SimpleNamespace(sides=background)), {})
        found.append(scorer.score(scorer.enroll(enrolments), tested[1::3], "u"))
        sizes.append(sum(array.nbytes for name, array in model.items() if not name.startswith(("0/", "gram"))))
    assert_allclose(found[1], found[0], atol=0.03 * found[0][:10].std())
    assert sizes[1] < 0.35 * sizes[0]
