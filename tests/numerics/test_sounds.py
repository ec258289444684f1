from itertools import product

import numpy as np
import pytest
import soundfile
from scipy.signal import lfilter, sawtooth

from srefuse.numerics.landmarks import Landmarks, find_peaks
from srefuse.numerics.sounds import best_stretches, classify_sounds
from srefuse.numerics.vad import INTRUSION, VOICE, floor_and_peak, frame_levels

TIME = np.arange(16_000) / 8000


def tones(*hertz):
    return sum(np.sin(2 * np.pi * each * TIME) for each in hertz) * 0.3 / len(hertz)


def melody():
    notes = np.random.default_rng(0).choice([220, 247, 262, 294, 330, 392], (8, 2))
    chords = [tones(*(note * k for note in pair for k in (1, 2, 3, 5)))[:3000] for pair in notes]
    return np.concatenate([chord * np.exp(-3 * TIME[:3000]) for chord in chords])


INTRUSIONS = {
    "a beep": tones(1000)[:8000],
    "a short low beep": tones(440)[:1600],
    "quick keys": np.concatenate([tones(770, 1336)[:400], np.zeros(400), tones(941, 1477)[:400], np.zeros(400)] * 3),
    "ringing": np.concatenate([tones(440, 480), np.zeros(8000), tones(440, 480)]),
    "a buzz": 0.2 * sawtooth(2 * np.pi * 120 * TIME),
    "a melody": melody(),
    "a burst": np.random.default_rng(0).uniform(-0.9, 0.9, 3840),
    "digital silence": np.zeros(24_000),
}


@pytest.fixture(scope="module")
def speech(shared):
    files = sorted((shared / "libritel" / "audio").glob("*-00.wav"))[::60]
    return [soundfile.read(path, dtype="float32")[0] for path in files]


def is_loud(samples):
    levels = frame_levels(samples)
    return levels > floor_and_peak(levels)[1] - 12


@pytest.mark.parametrize("seed", range(20))
def test_the_best_stretches_beat_every_other_choice(seed):
    gains = np.random.default_rng(seed).normal(size=9)

    def value(choice):
        return gains @ choice - 0.7 * np.count_nonzero(np.diff(choice))

    assert value(best_stretches(gains, 0.7)) == pytest.approx(max(map(value, product([0, 1], repeat=9))))


def test_speech_is_a_voice_at_any_level(speech):
    found = np.concatenate([classify_sounds(own)[is_loud(own)] for own in speech])
    assert np.mean(found == VOICE) > 0.95
    assert np.mean(found == INTRUSION) < 0.005
    assert np.mean(classify_sounds(speech[0]) == classify_sounds(0.1 * speech[0])) > 0.99


@pytest.mark.parametrize("name", INTRUSIONS)
@pytest.mark.parametrize("gain", [1, 0.1])
def test_an_intrusion_is_found_and_hides_no_speech(speech, name, gain):
    sound, own = INTRUSIONS[name], gain * speech[1]
    found = classify_sounds(np.insert(own, 40_000, sound))
    end = 500 + len(sound) // 80
    assert (found[503 : end - 5] == INTRUSION).all()
    assert np.mean(np.delete(found, slice(500, end)) == classify_sounds(own)) > 0.93


@pytest.mark.parametrize("seed", range(4))
def test_noise_is_no_voice_however_it_comes_and_goes(seed):
    rng = np.random.default_rng(seed)
    noise = lfilter([1], [1, -rng.uniform(0, 1.7), 0.8], rng.normal(size=160_000))
    noise *= np.repeat(rng.choice([0.001, 0.02], 80), 2000)
    assert np.mean(classify_sounds(noise.astype(np.float32)) == VOICE) < 0.05


@pytest.mark.parametrize("length", [0, 1, 199, 200, 520, 521, 1000, 1479, 1480, 480_400])
def test_there_is_one_class_a_frame(length):
    noise = np.random.default_rng(length).normal(0, 0.1, length).astype(np.float32)
    assert classify_sounds(noise).shape == frame_levels(noise).shape


def landmarks(samples):
    return Landmarks(find_peaks(samples, np.ones(len(frame_levels(samples)), bool)))


@pytest.mark.parametrize("shift", [0, 17, 40])
def test_a_shared_stretch_is_found_at_any_alignment_and_level(speech, shift):
    prompt = speech[3][16_000:40_000] * speech[0].std() / speech[3].std()
    test, enrolment = np.insert(speech[0], 24_000, prompt), np.insert(speech[1], 8000 + shift, 0.5 * prompt)
    stretches = np.array(landmarks(test).shared_with(landmarks(enrolment)))
    loud = 300 + np.flatnonzero(is_loud(prompt))
    assert np.mean(((stretches[:, :1] <= loud) & (loud < stretches[:, 1:])).any(axis=0)) > 0.9
    assert 250 <= stretches.min() < stretches.max() <= 650


def test_different_recordings_share_nothing(speech):
    each = list(map(landmarks, speech))
    assert [bool(one.shared_with(other)) for one in each for other in each] == np.eye(len(each)).ravel().tolist()
