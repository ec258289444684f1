"""A small model that is trained on simulated telephones, on those and on real phones."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

from srefuse.cli.main import dispatch
from srefuse.errors import InputError, run_program
from srefuse.files.archive import read_entry, read_scp
from srefuse.files.audio import read_audio_file
from srefuse.files.models import load_model_and_header, save_model
from srefuse.numerics.metrics import NIST_COSTS, eer
from srefuse.verification import UnfamiliarAudioError, Verifier
from srefuse.verification.stored_sides import load_cohort, save_cohort

ROOT = Path(__file__).resolve().parents[2]
BEEP = 0.5 * np.sin(2 * np.pi * 1000 * np.arange(8000) / 8000)


def rows(path):
    return [line.split() for line in path.read_text().splitlines()]


def write_set(folder, sides, genders=None):
    """sides: {utterance: (file, speaker)}. With genders it gets every trial within a gender."""
    tables = {"wav.scp": [f"{name} {file}" for name, (file, _) in sides.items()]}
    if genders:
        tables["utt2spk"] = [f"{name} {speaker}" for name, (_, speaker) in sides.items()]
        tables["spk2gender"] = [f"{speaker} {genders[speaker]}" for speaker in {own for _, own in sides.values()}]
    if genders and folder.name != "background":
        tables["enroll/1side"] = [f"{name}-m {name}" for name in sides]
        tables["trials/1side-1side"] = [
            f"{model}-m {test} {'target' if one == other else 'nontarget'}"
            for model, (_, one) in sides.items()
            for test, (_, other) in sides.items()
            if model != test and genders[one] == genders[other]
        ]
    for name, lines in tables.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("".join(f"{line}\n" for line in sorted(lines)))


def decoded(file, folder):
    """The same samples as plain WAV. The tests read each file many times, and Opus and GSM are slow to decode."""
    if not (copy := folder / f"{file.stem}.wav").exists():
        samples, rate = soundfile.read(file, dtype="float32")
        soundfile.write(copy, samples, rate, "FLOAT")
    return copy


def sides_of(folder, each, speakers=slice(None), copies=None):
    files, by_speaker = dict(rows(folder / "wav.scp")), {}
    for name, speaker in rows(folder / "utt2spk"):
        if name in files:
            by_speaker.setdefault(speaker, []).append(name)
    chosen = [(name, speaker) for speaker, names in list(by_speaker.items())[speakers] for name in names[:each]]
    paths = {name: folder.parent / files[name] for name, _ in chosen}
    sides = {name: (decoded(paths[name], copies) if copies else paths[name], speaker) for name, speaker in chosen}
    return sides, dict(rows(folder / "spk2gender"))


@pytest.fixture(scope="module")
def run(shared, tmp_path_factory):
    """Trained on part of LibriTel. Its eval and adapt sets are different learners, on real phones."""
    folder, learners = tmp_path_factory.mktemp("real"), shared / "realspeech" / "learners"
    (audio := folder / "audio").mkdir()
    write_set(folder / "corpus" / "background", *sides_of(shared / "libritel" / "background", 3, slice(0, None, 2)))
    write_set(folder / "corpus" / "dev", *sides_of(shared / "libritel" / "dev", 3, slice(24), audio))
    write_set(folder / "corpus" / "eval", *sides_of(learners, 2, slice(0, None, 8), audio))
    write_set(folder / "corpus" / "adapt", sides_of(learners, 1, slice(1, None, 2), audio)[0])
    options = ["--corpus", folder / "corpus", "--work", folder / "work", "--config", ROOT / "conf" / "fast.toml"]
    environment = os.environ | {"SREFUSE_PYTHON": sys.executable}
    printed = subprocess.check_output([ROOT / "run.sh", *options, "--set", "report.page=false"], env=environment)
    subprocess.run([sys.executable, "-m", "srefuse", "export", folder / "work", folder / "model"], check=True)
    known = sides_of(shared / "libritel" / "dev", 2, slice(24, None), audio)[0]
    pairs = {
        name: [
            [file for file, own in sides.values() if own == speaker]
            for speaker in dict.fromkeys(own for _, own in sides.values())
        ]
        for name, sides in (("known", known), ("strange", sides_of(learners, 2, slice(0, None, 8), audio)[0]))
    }
    return SimpleNamespace(folder=folder, corpus=folder / "corpus", printed=printed.decode(), **pairs)


@pytest.fixture
def verifier(run):
    shutil.rmtree(run.folder / "model" / "speakers", ignore_errors=True)
    return Verifier(run.folder / "model")


@pytest.fixture
def srefuse(monkeypatch, capsys):
    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["srefuse", *map(str, arguments)])
        with pytest.raises(SystemExit) as end:
            run_program(dispatch)
        out, err = capsys.readouterr()
        return SimpleNamespace(status=end.value.code or 0, out=out, err=err)

    return call


def crossed(verifier, pairs, change=lambda audio: audio):
    """Each speaker's first recording against each one's second, as a matrix of ratios."""
    enrolments, tests = ([change(pair[at]) for pair in pairs] for at in (0, 1))
    return verifier.score([(one, other) for one in enrolments for other in tests]).llr.reshape(len(pairs), -1)


def accepted(llr):
    """The numbers of targets and of impostors."""
    is_accepted = llr >= NIST_COSTS.threshold
    return is_accepted.trace(), is_accepted.sum() - is_accepted.trace()


@pytest.mark.parametrize("sound", ["beep", "silence", "prompt"])
def test_a_sound_in_both_recordings_decides_nothing(run, verifier, sound):
    prompt = read_audio_file(run.known[0][0])[16_000:36_000]
    added, pairs = {"beep": BEEP, "silence": np.zeros(24_000), "prompt": prompt}[sound], run.known[1:]
    targets, impostors = accepted(crossed(verifier, pairs))
    with_sound = accepted(crossed(verifier, pairs, lambda file: (np.append(added, read_audio_file(file)), 8000)))
    assert with_sound[0] >= targets - 2 > 5
    assert with_sound[1] <= impostors + 1


def test_a_test_that_is_only_the_shared_prompt_has_no_verdict_but_a_copy_has(run, verifier):
    prompt = read_audio_file(run.known[0][0])[:56_000]
    whole = np.append(prompt, read_audio_file(run.known[1][0]))
    verifier.enroll("one", (whole, 8000))
    with pytest.raises(InputError, match="also in the enrolment"):
        verifier.verify("one", (prompt, 8000))
    assert verifier.verify("one", (whole, 8000))
    assert verifier.verify("one", (whole[80_003:180_000], 8000))


def test_a_short_clip_is_told_so(run, verifier):
    for seconds in (0.1, 1, 2.5):
        with pytest.raises(InputError, match="too short"):
            verifier.enroll("one", (read_audio_file(run.known[0][0])[8000:][: int(8000 * seconds)], 8000))


def test_unknown_audio_has_no_verdict_until_the_model_is_adapted(run, verifier, srefuse, tmp_path):
    assert accepted(crossed(verifier, run.strange))[1] <= 2
    with pytest.warns(UserWarning, match="expect no verdicts"):
        verifier.enroll("local", run.strange[0][0])
    verifier.enroll("remote", run.known[0][0])
    (verifier.store.folder / "stray.npz").write_text("not a speaker")
    with pytest.raises(UnfamiliarAudioError):
        verifier.verify("local", run.strange[0][1])
    refused = srefuse("verify", verifier.folder, "local", run.strange[0][1])
    assert (refused.status, "srefuse adapt" in refused.err) == (2, True)

    done = srefuse("adapt", verifier.folder, tmp_path / "new", run.corpus / "adapt", run.strange[0][0], "--nj", 1)
    assert (done.status, "Carried over 2" in done.out, "stray.npz" in done.err) == (0, True, True)
    adapted = Verifier(tmp_path / "new")
    llr = crossed(adapted, run.strange)
    assert accepted(llr)[0] >= 0.85 * len(llr)
    assert accepted(llr)[1] <= 0.03 * llr.size
    verdict = adapted.verify("local", run.strange[0][1])
    assert (verdict.accepted, verdict.adapted, verdict.llr) == (True, True, pytest.approx(llr[0, 0], abs=1e-3))
    assert adapted.verify("remote", run.known[0][1]) == verifier.verify("remote", run.known[0][1])


def test_the_recipes_adapt_set_does_what_the_command_does(run, verifier, srefuse, tmp_path):
    assert "adapted" in run.printed
    trials = run.corpus / "eval" / "trials" / "1side-1side"
    srefuse("adapt", verifier.folder, tmp_path / "new", run.corpus / "adapt", "--nj", 1)
    srefuse("score", tmp_path / "new", "--trials", trials, "--data", run.corpus / "eval", "--out", tmp_path / "s")
    ours, recipes = (
        np.array([float(row[2]) for row in rows(path)])
        for path in (tmp_path / "s", run.folder / "work/exp/scores/primary/eval/1side-1side")
    )
    assert np.mean(np.abs(ours - recipes) < 0.05) > 0.85  # the rest have no verdict, where the recipe gives one


def test_too_few_recordings_or_voices_cannot_adapt(run, verifier, shared, tmp_path):
    with pytest.raises(InputError, match="at least 20 recordings"):
        verifier.adapt(tmp_path / "new", [pair[0] for pair in run.known] * 3)
    for speakers, pieces in (("04 05", 2), ("47 68", 2), ("07 32 36 41", 1)):
        files = [file for own in speakers.split() for file in (shared / "realspeech" / "audio").glob(f"room{own}-*")]
        audio = [(piece, 8000) for file in files for piece in np.array_split(read_audio_file(file), pieces)]
        with pytest.raises(InputError, match="other people"):
            verifier.adapt(tmp_path / "new", audio)
    assert list(tmp_path.iterdir()) == []


def test_labels_calibrate_and_wrong_ones_are_refused(run, verifier, tmp_path):
    files = [file for pair in run.strange for file in pair]
    place = verifier.adapt(tmp_path / "right", files, [str(at // 2) for at in range(len(files))]).place
    assert (place.scale, place.offset) != (1, 0)
    targets, impostors = accepted(crossed(Verifier(tmp_path / "right"), run.strange))
    assert (targets >= len(run.strange) - 2, impostors <= 4) == (True, True)
    with pytest.raises(InputError, match="Check the labels"):
        verifier.adapt(tmp_path / "wrong", files, [str(at % len(run.strange)) for at in range(len(files))])


def test_a_list_of_paths_scores_as_verify_does_and_every_trial_has_a_line(run, verifier, srefuse, tmp_path):
    root, pairs = tmp_path / "audio", run.known[:8]
    root.mkdir()
    for file in (file for pair in pairs for file in pair):
        (root / file.name).symlink_to(file)
    soundfile.write(root / "beep.wav", np.tile(BEEP, 5), 8000)
    trials = [(one[0].name, other[1].name) for one in pairs for other in pairs]
    trials += [(trials[0][0], "beep.wav"), ("absent.wav", trials[0][1])]
    (tmp_path / "list").write_text("".join(f"{int(a[:5] == b[:5])} {a} {b}\r\n" for a, b in trials))
    before = {path: path.stat().st_mtime_ns for path in verifier.folder.rglob("*")}
    command = "score", verifier.folder, "--trials", tmp_path / "list", "--audio-root", root, "--out", tmp_path / "s"
    done = srefuse(*command, "--nj", 2)
    assert (done.status, "holds no speech" in done.err, "absent.wav" in done.err) == (0, True, True)
    assert {path: path.stat().st_mtime_ns for path in verifier.folder.rglob("*")} == before
    lines = rows(tmp_path / "s")
    assert [tuple(line[:2]) for line in lines] == trials
    without = {tuple(line[:2]) for line in rows(tmp_path / "s.no_verdict")}
    assert {tuple(line[:2]) for line in lines if float(line[2]) == 0} == without >= set(trials[-2:])
    for model, test, llr in (line for line in lines[:-2:7] if float(line[2])):
        verifier.enroll("one", root / model, replace=True)
        assert verifier.verify("one", root / test).llr == pytest.approx(float(llr), abs=1e-3)
    assert "--force" in srefuse(*command).err


def test_a_data_directory_scores_as_the_recipe_does(run, verifier, srefuse, tmp_path):
    trials = run.corpus / "dev" / "trials" / "1side-1side"
    assert not srefuse(
        "score", verifier.folder, "--trials", trials, "--data", trials.parents[1], "--out", tmp_path / "s"
    ).status
    ours, recipes = rows(tmp_path / "s"), rows(run.folder / "work/exp/scores/primary/dev/1side-1side")
    assert [row[:2] for row in ours] == [row[:2] for row in recipes]
    gaps = [abs(float(one[2]) - float(other[2])) for one, other in zip(ours, recipes, strict=True) if float(one[2])]
    assert (len(gaps) > 0.95 * len(ours), np.quantile(gaps, 0.995) < 0.03) == (True, True)


def test_a_list_of_unknown_audio_fails_unless_it_may_adapt(run, verifier, srefuse, tmp_path):
    data = run.corpus / "eval"
    command = "score", verifier.folder, "--trials", data / "trials/1side-1side", "--data", data, "--out", tmp_path / "s"
    refused = srefuse(*command)
    assert (refused.status, "--adapt" in refused.err) == (2, True)
    assert srefuse(*command, "--adapt", "--force").status == 0
    labels = np.array([row[2] == "target" for row in rows(data / "trials/1side-1side")])
    assert eer(np.array([float(row[2]) for row in rows(tmp_path / "s")]), labels) < 10


def test_vectors_follow_the_back_ends_raw_score(run, verifier, srefuse, tmp_path, monkeypatch):
    files = [file for pair in run.known[:3] for file in pair]
    spaced = shutil.copy(files[0], tmp_path / "my call.wav")
    assert srefuse("embed", verifier.folder, "--out", tmp_path / "v", *files, spaced).status == 0
    written = {key: read_entry(entry) for key, entry in read_scp(tmp_path / "v.scp").items()}
    assert written.keys() == {*map(str, files), f"{tmp_path}/my%20call.wav"}
    vectors = verifier.embed(files[0], *((read_audio_file(file), 8000) for file in files[1:]))
    assert vectors == pytest.approx(np.array([written[str(file)] for file in files]), abs=1e-6)
    scorer, speaker = verifier.model.subsystem("sv_mfcc").scorer, verifier.enroll("one", files[0])
    model = speaker.arrays[f"model/{speaker.gender}/sv_mfcc"][-vectors.shape[1] :]
    raw = scorer.score([model], [verifier.model.recording(file, None) for file in files], speaker.gender)
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)
    assert vectors @ vectors[0] == pytest.approx(raw[0], abs=0.05)  # a few axes are shrunk
    assert np.argsort(vectors @ vectors[0])[-2:].tolist() == [1, 0]
    monkeypatch.setattr("srefuse.verification.embedding.EVENED_AXES", 0)
    plain = verifier.embed(*files)
    assert plain @ plain[0] == pytest.approx(raw[0], abs=1e-5)


def test_identify_ranks_as_verify_scores_and_asks_more_of_a_longer_list(run, verifier, srefuse):
    with pytest.raises(InputError, match="no one is enrolled"):
        verifier.identify(run.known[0][1])
    verifier.enroll("speaker 0", run.known[0][0])
    assert verifier.identify(run.known[0][1]).threshold == NIST_COSTS.threshold
    for number in range(1, 6):
        Verifier(verifier.folder).enroll(f"speaker {number}", run.known[number][0])
    found = verifier.identify(run.known[2][0])
    assert (found.speaker, found.enrolled, found.threshold > NIST_COSTS.threshold + np.log(6)) == ("speaker 2", 6, True)
    for name, llr in found.ranking:
        assert verifier.verify(name, run.known[2][0]).llr == pytest.approx(llr, abs=1e-3)
    verifier.remove("speaker 2")
    assert not verifier.identify(run.known[2][0])
    stranger = srefuse("identify", verifier.folder, "--json", run.known[2][0])
    assert (stranger.status, json.loads(stranger.out)["speaker"]) == (1, None)
    assert srefuse("identify", verifier.folder, run.known[3][0]).out.startswith("identified: speaker 3")


def test_a_foreign_speaker_file_hides_no_one_else(run, verifier):
    verifier.enroll("one", run.known[0][0])
    arrays, header = load_model_and_header(next(verifier.store.folder.glob("*.npz")))
    save_model(verifier.store.folder / "other.npz", arrays, **header | {"identity": "other", "name": "two"})
    with pytest.warns(UserWarning, match="'two' was enrolled with another model"):
        assert [speaker.name for speaker in verifier.speakers()] == ["one"]


def test_no_one_is_called_a_stranger_while_a_speaker_cannot_be_read(run, verifier):
    verifier.enroll("one", run.known[0][0])
    (path,) = verifier.store.folder.glob("*.npz")
    verifier.enroll("two", run.known[2][0])
    path.write_bytes(path.read_bytes()[:100])
    with pytest.warns(UserWarning, match="damaged"), pytest.raises(InputError, match="cannot be read"):
        verifier.identify(run.known[0][0])
    assert verifier.identify(run.known[2][0]).speaker == "two"


@pytest.mark.parametrize("part", ["genders", "systems", "conditions", "nodes", "test_seconds"])
def test_a_description_that_lacks_a_part_is_damaged(verifier, tmp_path, part):
    description = json.loads((verifier.folder / "model.json").read_text())
    description[part].clear()
    (tmp_path / "model.json").write_text(json.dumps(description))
    with pytest.raises(InputError, match="damaged"):
        Verifier(tmp_path)


def test_a_recording_that_is_given_twice_counts_once(run, verifier):
    one, other = run.known[0]
    assert verifier.enroll("twice", [one, one]).seconds == verifier.enroll("once", one).seconds
    assert len(set(verifier.score([((one, one), other), (one, other)]).llr.round(3))) == 1


def test_a_foreign_place_leaves_trials_like_the_training_audio_alone(run, verifier, tmp_path):
    with pytest.raises(InputError, match="inside the model"):
        verifier.adapt(verifier.folder / "new", [])
    assert verifier.adapt(tmp_path / "new", (file for pair in run.strange for file in pair)).place.is_foreign
    adapted = Verifier(tmp_path / "new")
    adapted.model.place_familiarity["usual"][0] += 10  # so wide that every test is like the place
    distances = [verifier.model.recording(file, None)["familiarity"][1] for _, file in run.known]
    typical = run.known[np.argmin(distances)][1]
    adapted.enroll("one", typical)
    assert not adapted.verify("one", typical).adapted


def test_a_combiner_that_was_trained_on_the_users_scores_cannot_be_exported(run, srefuse, tmp_path):
    scores = run.folder / "work/exp/scores/sv_mfcc/dev/1side-1side"
    command = [ROOT / "run.sh", "--work", run.folder / "work", "--stage", "6", "--stop-stage", "9"]
    environment = os.environ | {"SREFUSE_PYTHON": sys.executable}
    lines = "".join(f"{model} {test} {float(score) + 1}\n" for model, test, score in rows(scores))
    scores.unlink()
    scores.write_text(lines)
    subprocess.run(command, env=environment, check=True)
    refused = subprocess.run(
        [sys.executable, "-m", "srefuse", "export", run.folder / "work", tmp_path / "m"], capture_output=True
    )
    assert (refused.returncode, b"your own scores" in refused.stderr, list(tmp_path.iterdir())) == (2, True, [])


@pytest.mark.parametrize("length", [5, 2049, 4096, 5001])
def test_a_stored_cohort_keeps_its_ends_exactly_and_the_rest_nearly(tmp_path, length):
    rng = np.random.default_rng(length)
    arrays = {"empty": np.zeros(0, "f4"), "frames": rng.random((length, 2))}
    arrays |= {str(at): rng.normal(size=length).astype("f4") for at in range(3)}
    save_cohort(tmp_path / "cohort.npz", arrays)
    found = load_cohort(tmp_path / "cohort.npz")[0]
    assert found.keys() == arrays.keys()
    for name, array in arrays.items():
        assert (found[name][:32] == array[:32]).all()
        assert (found[name][-32:] == array[-32:]).all()
        assert np.linalg.norm(found[name] - array) <= 0.01 * np.linalg.norm(array)
