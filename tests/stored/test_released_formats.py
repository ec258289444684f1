"""What a release stored must open, and score the same, in every later one. Never remake these archives.

Each holds what its release wrote: a model that was exported from the synthetic demo with preset.toml, a speaker
enrolled from enrolment.wav, a fuser of each method, and in expected.json that release's results.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from srefuse.fusion.registry import load_fuser
from srefuse.verification import Verifier


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.tar.xz")), ids=lambda path: path.name)
def release(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path, filter="data")
    return tmp_path, json.loads((tmp_path / "expected.json").read_text())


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


def test_each_fuser_gives_the_same_ratios(release):
    folder, expected = release
    assert sorted(expected["ratios"]) == sorted(path.stem for path in folder.glob("fusers/*.npz")) != []
    for method, ratios in expected["ratios"].items():
        found = load_fuser(folder / "fusers" / f"{method}.npz").llr(*map(np.array, expected["fusion_inputs"]))
        assert_allclose(found, ratios, atol=1e-6)
