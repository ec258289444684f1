import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from scipy.signal import lfilter, sawtooth

from srefuse.errors import InputError
from srefuse.files.datadir import DataDir
from srefuse.numerics.metrics import Costs
from srefuse.stages.sides import StoredSide
from srefuse.verification import UnfamiliarAudioError, Verifier

pytestmark = pytest.mark.filterwarnings("ignore:this audio is unlike")  # a small demo has odd channels

ROOT = Path(__file__).resolve().parents[2]
SYSTEMS = ["gmm_mfcc", "ivector_plda", "sv_mfcc", "svm_lpcc"]


def srefuse(*arguments):
    return subprocess.run([sys.executable, "-m", "srefuse", *map(str, arguments)], capture_output=True, text=True)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A finished run whose combiner gives weight to one subsystem of each back end, exported and then moved."""
    folder = tmp_path_factory.mktemp("verification")
    settings = ["corpus.demo_scale=0.4", 'combiners=["primary"]', "fusion.primary.nonnegative=false"]
    options = ["--work", folder / "work", "--systems", ",".join(SYSTEMS), "--stop-stage", "9"]
    options += [word for setting in settings for word in ("--set", setting)]
    subprocess.run([ROOT / "run.sh", *options], check=True, env=os.environ | {"SREFUSE_PYTHON": sys.executable})
    assert srefuse("export", folder / "work", folder / "first").returncode == 0
    (folder / "first").rename(folder / "my model")
    data = DataDir(folder / "work" / "data" / "eval")

    def audio(utterance):
        return StoredSide(data.path, utterance).samples(), 8000

    return SimpleNamespace(work=folder / "work", model=folder / "my model", data=data, audio=audio)


@pytest.fixture
def verifier(run):
    shutil.rmtree(run.model / "speakers", ignore_errors=True)
    return Verifier(run.model)


@pytest.fixture
def files(run, tmp_path):
    """An enrolment of one speaker, another recording of them, and one of a speaker of the other gender."""
    sides = next(iter(run.data.enrolments["3side"].values()))
    other = next(n for (n,) in run.data.enrolments["1side"].values() if run.data.gender[n] != run.data.gender[sides[0]])
    for name, utterance in zip("abc", [sides[0], sides[1], other], strict=True):
        soundfile.write(tmp_path / f"{name}.wav", *run.audio(utterance))
    return [tmp_path / f"{name}.wav" for name in "abc"]


@pytest.mark.parametrize("condition", ["1side-1side", "8side-1side", "10sec-10sec"])
def test_scores_equal_the_recipes(run, verifier, condition):
    scores = {
        name: [line.split() for line in (run.work / "exp/scores" / name / "eval" / condition).read_text().splitlines()]
        for name in [*SYSTEMS, "primary"]
    }
    for index in np.random.default_rng(0).permutation(len(scores["primary"]))[:4]:
        model, test, llr = scores["primary"][index]
        sides = run.data.enrolments[condition.split("-")[0]][model]
        gender = run.data.gender[sides[0]]
        verifier.enroll(model, *map(run.audio, sides), gender=gender, replace=True, condition=condition)
        strict = Costs(1, 1, 1e-12)  # so that no ratio is a weak acceptance, which could get no verdict
        verdict = verifier.verify(model, run.audio(test), strict, condition=condition)
        assert verdict.scores == pytest.approx({name: float(scores[name][index][2]) for name in SYSTEMS}, abs=0.01)
        assert verdict.llr == pytest.approx(float(llr), abs=0.01)
        assert sum(verdict.parts.values()) == pytest.approx(verdict.llr)


def test_calibration_follows_the_amount_of_speech(run, verifier):
    sides = next(iter(run.data.enrolments["8side"].values()))
    verifier.enroll("much", *map(run.audio, sides))
    assert verifier.verify("much", run.audio(sides[0])).condition == "8side-1side"
    (short,) = list(run.data.enrolments["10sec"].values())[-1]
    assert verifier.verify("much", run.audio(short)).condition == "8side-10sec"
    assert verifier.enroll("little", run.audio(short)).kind == "10sec"


def test_a_score_depends_on_nothing_else_that_was_done(run, verifier, files):
    verifier.enroll("one", files[0])
    before = verifier.verify("one", files[1])
    verifier.enroll("two", files[2])
    verifier.verify("two", files[0])
    assert verifier.verify("one", files[1]) == before == Verifier(run.model).verify("one", files[1])
    assert verifier.verify("one", soundfile.read(files[1], dtype="int16")) == before


def test_impostors_of_the_other_gender_are_rejected(run, verifier):
    first = {run.data.speaker[name]: name for (name,) in run.data.enrolments["1side"].values()}
    verdicts = []
    for speaker, name in first.items():
        verifier.enroll(speaker, run.audio(name))
        others = [other for other in first.values() if run.data.gender[other] != run.data.gender[name]]
        for other in others:
            with suppress(UnfamiliarAudioError):
                verdicts.append(verifier.verify(speaker, run.audio(other)))
    assert len(verdicts) >= 18
    assert not any(verdicts)


def test_a_stated_gender_that_does_not_match_the_voice_lets_no_one_more_in(run, verifier):
    first = {run.data.speaker[name]: name for (name,) in run.data.enrolments["1side"].values()}
    guarded = 0
    for name in first.values():
        voice = verifier.enroll("as heard", run.audio(name), replace=True).gender
        verifier.enroll("as stated", run.audio(name), gender="f" if voice == "m" else "m", replace=True)
        for other in first.values():
            try:
                heard, stated = (verifier.verify(speaker, run.audio(other)) for speaker in ("as heard", "as stated"))
            except UnfamiliarAudioError:
                continue
            if heard.other_gender_llr is None:
                assert stated.other_gender_llr == pytest.approx(heard.llr)
                assert heard.accepted or not stated.accepted
                guarded += 1
    assert guarded >= len(first)


def sounds():
    rng, seconds = np.random.default_rng(0), np.arange(80_000) / 8000
    noise, gate = rng.normal(size=80_000), (np.sin(4 * np.pi * seconds) > 0) + 0.02
    return {
        "silence": 0 * noise,
        "nothing": noise[:0],
        "hiss": noise,
        "bursts": noise * gate,
        "rumble": lfilter([1], [1, -1.7, 0.95], noise) * gate,
        "beeps": np.sin(2 * np.pi * 440 * seconds) * gate + 0.002 * noise,
        "buzz": sawtooth(2 * np.pi * 120 * seconds) * gate + 0.002 * noise,
        "clicks": (noise > 3) + 0.002 * noise,
    }


@pytest.mark.parametrize("name", sounds())
def test_sound_without_speech_is_an_error(verifier, files, name):
    verifier.enroll("one", files[0])
    for call in (verifier.verify, lambda *arguments: verifier.enroll(*arguments, replace=True)):
        with pytest.raises(InputError, match="no speech"):
            call("one", (sounds()[name], 8000))


def test_too_little_speech_is_an_error(verifier, files):
    verifier.enroll("one", files[0])
    with pytest.raises(InputError, match="speech"):
        verifier.verify("one", (soundfile.read(files[1])[0][4000:7000], 8000))


@pytest.mark.parametrize("name", ["../../escape", "a/b", "Zoë O'Brien", "CON", "$(ls) *", "名" * 200])
def test_a_name_is_text(run, verifier, files, name):
    verifier.enroll(name, files[0])
    assert [speaker.name for speaker in verifier.speakers()] == [name]
    assert [path.parent for path in run.model.parent.rglob("*.npz") if "speakers" in path.parts] == [
        verifier.store.folder
    ]
    verifier.remove(name)
    assert verifier.speakers() == []


def test_of_simultaneous_enrolments_one_wins_and_none_is_lost(run, verifier, files):
    with ThreadPoolExecutor(3) as pool:
        runs = list(pool.map(lambda pair: srefuse("enroll", run.model, *pair), zip("xxy", files, strict=True)))
    assert sorted(result.returncode for result in runs[:2]) == [0, 2]
    assert [speaker.name for speaker in verifier.speakers()] == ["x", "y"]


def test_a_kill_while_replacing_keeps_the_old_speaker(run, verifier, files):
    before = verifier.enroll("one", files[0])
    die = "import os, sys; from srefuse.verification import Verifier; os.replace = lambda *_: os.kill(os.getpid(), 9); "
    enrol = "Verifier(sys.argv[1]).enroll('one', sys.argv[2], replace=True)"
    assert subprocess.run([sys.executable, "-c", die + enrol, run.model, files[2]]).returncode == -9
    assert [speaker.seconds for speaker in verifier.speakers()] == [before.seconds]
    assert verifier.enroll("one", files[2], replace=True).seconds != before.seconds


def test_the_command_line(run, verifier, files):
    assert srefuse("enroll", run.model, "Ada", "--gender", "Female", files[0]).returncode == 0
    assert "--replace" in srefuse("enroll", run.model, "Ada", files[1]).stderr
    assert "name before the recordings" in srefuse("enroll", run.model, *files[:2]).stderr
    assert srefuse("list", run.model).stdout.startswith("Ada\tf\t")
    same = srefuse("verify", run.model, "Ada", "--json", files[0])
    assert (same.returncode, json.loads(same.stdout)["decision"]) == (0, "accept")
    assert srefuse("verify", run.model, "Ada", files[2]).returncode == 1
    for arguments, message in ((("Adda", files[0]), "did you mean 'Ada'"), (("Ada", "ls |"), "ls |")):
        failed = srefuse("verify", run.model, *arguments)
        assert (failed.returncode, message in failed.stderr, "Traceback" in failed.stderr) == (2, True, False)
    assert "exists already" in srefuse("export", run.work, run.model).stderr
    assert srefuse("remove", run.model, "Ada").returncode == 0


def test_the_threshold_follows_the_costs(verifier, files):
    verifier.enroll("one", files[0])
    assert verifier.verify("one", files[0]).threshold == pytest.approx(np.log(9.9))
    assert verifier.verify("one", files[0], Costs(1, 1, 0.5)).threshold == 0


def test_a_newer_format_and_another_models_speaker_are_refused(run, verifier, files, tmp_path):
    verifier.enroll("one", files[0])
    copy = shutil.copytree(run.model, tmp_path / "copy")
    description = json.loads((copy / "model.json").read_text())
    for change, message in (({"format_version": 4}, "upgrade"), ({"identity": "other"}, "another model")):
        (copy / "model.json").write_text(json.dumps(description | change))
        with pytest.raises(InputError, match=message):
            Verifier(copy).verify("one", files[1])
