import numpy as np
import pytest

from srefuse.numerics.familiarity import familiarity, fit_familiarity, long_term_spectrum


def described(rng, seconds=20, tilt=0.0):
    """Log energies through a random channel of one family, or with a tilt that the family never has."""
    frames = 100 * seconds
    energies = rng.normal(size=(frames, 12)) + 0.2 * rng.normal(size=12) + tilt * np.linspace(-1, 1, 12)
    is_speech = np.arange(frames) % 5 > 0
    return long_term_spectrum(energies + 3 * is_speech[:, None], is_speech, ~is_speech)


@pytest.fixture(scope="module")
def model():
    rng = np.random.default_rng(0)
    return fit_familiarity(np.array([described(rng) for _ in range(200)]), np.full(200, 20.0), np.arange(200) // 2)


@pytest.mark.parametrize("seconds", [3, 20])
def test_like_recordings_are_familiar_however_short(model, seconds):
    rng = np.random.default_rng(1)
    weight, distance = np.transpose([familiarity(model, described(rng, seconds), seconds) for _ in range(200)])
    assert np.mean(weight < 0.5) < 0.03
    assert abs(distance.mean()) < 1


def test_another_channel_is_not(model):
    rng = np.random.default_rng(2)
    assert max(familiarity(model, described(rng, tilt=1.5), 20)[0] for _ in range(20)) == 0


def test_the_level_does_not_matter():
    energies, is_speech = np.random.default_rng(3).normal(size=(300, 12)), np.arange(300) % 5 > 0
    one, other = (long_term_spectrum(energies + gain, is_speech, ~is_speech) for gain in (0, -7))
    assert one == pytest.approx(other, abs=1e-9)
