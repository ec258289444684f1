"""What a release stored must open, and score the same, in every later one. Never remake these archives.

Each holds what its release wrote: a model that was exported from the synthetic demo with preset.toml, a speaker
enrolled from enrolment.wav, and in expected.json that release's results. The model of 0.3.0 is adapted, and has a
fallback. Where the fusers' format was new, the archive also has a fuser of each method.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose

from srefuse.fusion.registry import load_fuser
from srefuse.verification import Verifier


@pytest.fixture(params=sorted(path.name for path in Path(__file__).parent.glob("*.tar.xz")))
def release(request, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name(request.param), tmp_path, filter="data")
    return tmp_path, json.loads((tmp_path / "expected.json").read_text())


@pytest.mark.filterwarnings("ignore:.*must be exported again")
@pytest.mark.parametrize("name", ["stored", "enrolled again"])
def test_an_exported_model_and_its_speaker_give_the_same_verdicts(release, name):
    folder, expected = release
    verifier = Verifier(folder / "model")
    verifier.enroll("enrolled again", folder / "enrolment.wav")
    for audio, then in expected["verdicts"].items():
        now = verifier.verify(name, folder / audio)
        assert now.accepted == then["accepted"]
        assert now.scores == pytest.approx(then["scores"], rel=0.01, abs=0.02)
        assert now.llr == pytest.approx(then["llr"], abs=0.05)


@pytest.mark.parametrize("release", ["0.1.0.tar.xz", "0.3.0.tar.xz"], indirect=True)
def test_each_fuser_gives_the_same_ratios(release):
    folder, expected = release
    assert sorted(expected["ratios"]) == sorted(path.stem for path in folder.glob("fusers/*.npz")) != []
    for method, ratios in expected["ratios"].items():
        named = {name: np.array(values) for name, values in expected.get("named_fusion_inputs", {}).items()}
        found = load_fuser(folder / "fusers" / f"{method}.npz").llr(*map(np.array, expected["fusion_inputs"]), **named)
        assert_allclose(found, ratios, atol=1e-6)


def test_an_export_with_no_record_of_its_audio_says_so_and_ignores_a_beep(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("0.1.0.tar.xz"), tmp_path, filter="data")
    verifier, (speech, rate) = Verifier(tmp_path / "model"), soundfile.read(tmp_path / "target.wav")
    beep = 0.5 * np.sin(2 * np.pi * 1000 * np.arange(rate) / rate)
    with pytest.warns(UserWarning, match="must be exported again"):
        plain, beeped = (verifier.verify("stored", (own, rate)) for own in (speech, np.append(beep, speech)))
    assert beeped.speech_seconds == pytest.approx(plain.speech_seconds, abs=0.4)
    assert beeped.scores["sv_mfcc"] == pytest.approx(plain.scores["sv_mfcc"], rel=0.25)
