import subprocess

import kaldiio
import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.signal import butter, sosfilt

from srefuse.arrays import HOP, RATE, WINDOW
from srefuse.numerics.pitch import LOG_ENERGY, LOG_PITCH, VOICING, track_pitch


def track(samples):
    return track_pitch(samples, 55, 450, 0.42)


def telephone_vowel(hertz, snr_db):
    """Harmonics of a pitch contour under two formants, with nothing below 300 Hz, in white noise."""
    phase = 2 * np.pi * np.cumsum(hertz) / RATE
    vowel = np.zeros(len(hertz))
    for harmonic in range(1, 60):
        at = harmonic * hertz
        gain = 1 / (1 + ((at - 550) / 120) ** 2) + 0.4 / (1 + ((at - 1400) / 150) ** 2) + 0.03
        vowel += gain * ((at > 300) & (at < 3400)) * np.cos(harmonic * phase)
    noise = np.random.default_rng(0).standard_normal(len(hertz))
    return 0.1 * (vowel / vowel.std() + noise * 10 ** (-snr_db / 20))


@pytest.mark.parametrize("centre", [70, 100, 150, 220, 330])
@pytest.mark.parametrize("snr_db", [30, 5])
def test_it_follows_a_contour_without_its_fundamental(centre, snr_db):
    hertz = centre * 2 ** (0.2 * np.sin(2 * np.pi * np.arange(2 * RATE) / RATE))
    result = track(telephone_vowel(hertz, snr_db))[2:-2]
    error = np.abs(result[:, LOG_PITCH] - np.log(hertz[WINDOW // 2 + 2 * HOP :: HOP][: len(result)]))
    assert np.all(result[:, VOICING] > 0)
    assert error.max() < 0.05
    assert np.median(error) < 0.01


def test_noise_is_unvoiced_and_pitch_is_carried_across_it():
    band = butter(4, (300, 3400), "bandpass", fs=RATE, output="sos")
    noise = 0.1 * sosfilt(band, np.random.default_rng(1).standard_normal(RATE))
    low, high = (telephone_vowel(np.full(RATE, hertz), 30) for hertz in (120.0, 150.0))
    gap = track(np.concatenate([low, noise, high]))[105:195]
    assert not gap[:, VOICING].any()
    assert_allclose(gap[:, LOG_PITCH], np.linspace(np.log(120), np.log(150), 100)[5:95], atol=0.02)


def test_level_and_offset_change_only_the_energy():
    vowel = telephone_vowel(np.linspace(100, 140, RATE), 20)
    assert_allclose(track(vowel / 10 + 0.1), track(vowel) - [0, 0, np.log(100)], atol=2e-3)


def test_energy_matches_its_definition():
    samples = np.random.default_rng(2).uniform(-1, 1, 4000) * np.linspace(0.1, 1, 4000)
    centred = samples - samples.mean()
    expected = [np.log(np.mean(centred[at : at + WINDOW] ** 2)) for at in range(0, 4000 - WINDOW + 1, HOP)]
    assert_allclose(track(samples)[:, LOG_ENERGY], expected, atol=1e-4)


@given(
    st.integers(0, 2000),
    st.sampled_from([np.zeros_like, np.ones_like, np.sin, lambda time: (-1) ** time, lambda time: time == 300]),
    st.floats(30, 150),
    st.floats(200, 1000),
)
def test_any_signal_gives_a_finite_row_for_each_frame(length, signal, low, high):
    result = track_pitch(signal(np.arange(length, dtype=np.float32)), low, high, 0.42)
    assert result.shape == (max(0, 1 + (length - WINDOW) // HOP), 3)
    assert np.isfinite(result).all()


def test_it_agrees_with_kaldi_on_telephone_speech(shared, kaldi, tmp_path):
    corpus, ours = shared / "libritel", {}
    for name, path in map(str.split, (corpus / "dev/wav.scp").read_text().splitlines()[::40]):
        samples = soundfile.read(corpus / path, dtype="float32")[0]
        soundfile.write(tmp_path / f"{name}.wav", samples, RATE, "PCM_16")
        ours[name] = track(samples)
    (tmp_path / "wav.scp").write_text("".join(f"{name} {name}.wav\n" for name in ours))
    command = [kaldi / "compute-kaldi-pitch-feats", f"--sample-frequency={RATE}", "scp:wav.scp", "ark:pitch.ark"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    correlation, hertz = np.vstack([matrix for _, matrix in kaldiio.load_ark(str(tmp_path / "pitch.ark"))]).T
    result = np.vstack(list(ours.values()))
    is_clear, is_voiced = correlation > 0.8, result[:, VOICING] > 0
    difference = np.abs(result[:, LOG_PITCH] - np.log(hertz))[is_clear & is_voiced]
    assert is_voiced[is_clear].mean() > 0.97
    assert is_voiced[correlation < 0.4].mean() < 0.03
    assert np.mean(difference > np.log(1.2)) < 0.04
    assert np.median(difference) < 0.005
