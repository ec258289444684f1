"""The kinds that rest on GMMs of channels, speakers and phones, against their definitions on made-up frames."""

import itertools
import tracemalloc
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from scipy.stats import norm

from srefuse.backends.base import Enrolment
from srefuse.backends.gmm import Gmm as GmmBackend
from srefuse.errors import InputError
from srefuse.kinds._alignment import PHONES, Alignment
from srefuse.kinds._gmm_training import accumulate, store_gmms, stored_gmms
from srefuse.kinds.feature_mapping import FeatureMapping
from srefuse.kinds.phone_supervector import PhoneSupervector
from srefuse.kinds.phone_ubm import PhoneUbm
from srefuse.kinds.speaker_tokenizers import SpeakerTokenizers
from srefuse.kinds.token_ngram import TokenNgram
from srefuse.numerics.gmm import Gmm

CENTRES = np.array([[-10, 0, 0], [10, 0, 0], [0, 10, 0], [0, -10, 0]], np.float32)
ROOT = Gmm(np.full(4, 0.25, np.float32), CENTRES, np.ones((4, 3), np.float32))
MODELS = {"root": store_gmms({"u": ROOT})}


class Side(dict):
    def __init__(self, speaker="", handset="", **streams):
        super().__init__(streams)
        self.speaker, self.handset, self.gender = speaker, handset, "u"


def frames_of(rng, shift=0.0, scale=1.0, count=2000):
    return (CENTRES[rng.integers(4, size=count)] + shift + scale * rng.normal(size=(count, 3))).astype(np.float32)


def trained(kind, sides):
    return kind.train(SimpleNamespace(sides=sides, models=MODELS, map=itertools.starmap, note=print))


def log_joint(gmm, frames):
    """(frames, components)"""
    return np.log(gmm.weights) + norm.logpdf(frames[:, None], gmm.means, np.sqrt(gmm.variances)).sum(axis=2)


@pytest.mark.parametrize("is_labelled", [True, False])
def test_feature_mapping_undoes_each_handset(is_labelled):
    rng, handsets = np.random.default_rng(0), {"carbon": (1.0, 1.5), "electret": (-1.0, 0.7)}
    sides = [
        Side(handset=name if is_labelled else "", frames=frames_of(rng, *handset))
        for name, handset in handsets.items()
        for _ in range(5)
    ]
    kind = FeatureMapping("frames", "root", handsets=2)
    extract = kind.extractor(trained(kind, sides), MODELS)
    for handset in handsets.values():
        clean, heard = (frames_of(np.random.default_rng(1), *each) for each in ((), handset))
        assert np.abs(heard - clean).mean() > 0.9 and np.abs(extract(Side(frames=heard)) - clean).mean() < 0.05
    assert len(extract(Side(frames=np.zeros((0, 0))))) == 0


def test_each_speaker_tokenizer_is_trained_on_one_cluster_of_speakers():
    rng, shifts = np.random.default_rng(0), [-2.0, 2.0]
    sides = [Side(f"s{n}", frames=frames_of(rng, shifts[n % 2])) for n in range(8) for _ in range(2)]
    sides.append(Side("silent", frames=np.zeros((0, 0), np.float32)))
    kind = SpeakerTokenizers("frames", "root", tokenizers=2, components=4, passes=2, frames_per_component=1000)
    means = sorted((gmm.weights @ gmm.means)[2] for gmm in stored_gmms(trained(kind, sides)).values())
    assert_allclose(means, shifts, atol=0.1)


def test_token_ngrams_are_the_frequencies_of_each_tokenizers_best_components():
    gmms = {"00": ROOT, "01": Gmm(np.float32([0.9, 0.1]), CENTRES[:2], np.full((2, 3), 20, np.float32))}
    frames, expected = frames_of(np.random.default_rng(0), count=40), []
    for gmm, order in itertools.product(gmms.values(), (1, 2)):
        tokens = log_joint(gmm, frames).argmax(axis=1).tolist()
        counts = Counter(tuple(tokens[at : at + order]) for at in range(len(tokens) - order + 1))
        expected += [counts[key] / counts.total() for key in itertools.product(range(len(gmm.weights)), repeat=order)]
    packed = TokenNgram("frames", "tokenizers").extractor({}, {"tokenizers": store_gmms(gmms)})(Side(frames=frames))
    assert packed[-1, 0] == len(expected)
    assert_allclose(packed[:-1], [pair for pair in enumerate(expected) if pair[1]], rtol=1e-6)


def aligned_side(rng, phones, centres):
    """Thirty frames of each phone in turn, around that phone's centre."""
    phones = np.array(phones)
    alignment = Alignment(30 * np.arange(len(phones)), phones, np.full((len(phones), 3), 10), np.zeros(len(phones)))
    frames = np.repeat([centres[phone] for phone in phones], 30, axis=0) + rng.normal(size=(30 * len(phones), 3))
    return Side(frames=frames.astype(np.float32), alignment=alignment.pack())


def test_a_phone_ubm_has_a_gmm_of_equal_weight_for_each_common_phone():
    rng, centres = np.random.default_rng(0), {3: CENTRES[0], 7: CENTRES[1], 9: CENTRES[2]}
    sides = [aligned_side(rng, [3, 7, 7, 7], centres) for _ in range(20)] + [aligned_side(rng, [9], centres)]
    model = trained(PhoneUbm("frames", "alignment", components=2), sides)
    ubm = stored_gmms(model)["u"]
    assert model["phones"].tolist() == [3, 3, 7, 7]
    for phone in (3, 7):
        weights, means = (values[model["phones"] == phone] for values in (ubm.weights, ubm.means))
        assert_allclose([weights.sum(), *(2 * weights @ means)], [0.5, *centres[phone]], atol=0.1, rtol=1e-5)


@pytest.mark.parametrize("is_aligned", [True, False])
def test_a_phone_supervector_matches_its_definition(is_aligned):
    ubm, owners = Gmm(ROOT.weights, CENTRES / 10, 2 * ROOT.variances), np.array([3, 3, 7, 7])
    side = aligned_side(np.random.default_rng(0), [3, 7, 9], dict.fromkeys([3, 7, 9], np.zeros(3)))
    phones = np.repeat([3, 7, 9], 30) if is_aligned else np.full(90, len(PHONES))
    side["alignment"] = side["alignment"][: 3 if is_aligned else 0]
    posteriors = softmax(log_joint(ubm, side["frames"]) + 2.5 * (phones[:, None] == owners), axis=1)
    counts = posteriors.sum(axis=0)[:, None]
    offsets = (posteriors.T @ side["frames"] - counts * ubm.means) / (counts + 4)
    kind = PhoneSupervector("frames", "ubm", "map", 4.0, 1.0, 0, 0.0, alignment="alignment", boost=2.5)
    extract = kind.extractor({}, {"ubm": store_gmms({"u": ubm}) | {"phones": owners}})
    assert_allclose(extract(side), (offsets * np.sqrt(ubm.weights[:, None] / ubm.variances)).ravel(), atol=1e-4)
    if is_aligned:
        with pytest.raises(InputError, match='keep = "all"'):
            extract(side | {"frames": side["frames"][::2]})


def test_enrolments_that_share_sides_get_the_models_that_they_get_alone():
    rng = np.random.default_rng(0)
    ubm = Gmm(np.full(4, 0.25), rng.normal(size=(4, 3)), np.ones((4, 3)))
    backend = GmmBackend(norm="none", cohort_size=1, cohort_top=1, features="x", ubm="ubm", relevance=4.0, top=2)
    scorer = backend.scorer({}, {"ubm": ubm.to_model("u/")})
    sides = [{"x": rng.normal(size=(50, 3)).astype(np.float32)} for _ in range(3)]
    enrolments = [Enrolment(own, "u") for own in (sides[:1], sides, sides[1:], sides[:1])]
    np.testing.assert_array_equal(scorer.enroll(enrolments), [scorer.enroll([own])[0] for own in enrolments])


def test_a_pass_over_few_frames_of_many_sides_holds_few_of_the_sides():
    class Fresh:
        def __getitem__(self, stream):
            return np.ones((20_000, 3), np.float32)

    accumulate(ROOT.to_model(), [Fresh()], "frames", 0, 1000)  # loads the compiled loop
    tracemalloc.start()
    found = accumulate(ROOT.to_model(), [Fresh()] * 100, "frames", 0, 1000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found["counts"].sum() == pytest.approx(2000, rel=1e-4) and peak < 5 * Fresh()["frames"].nbytes
