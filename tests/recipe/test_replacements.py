"""A file that the recipe did not write is used if it is valid and in date. Otherwise the run stops and leaves it."""

import os
import pickle
import re
import subprocess
import time

import numpy as np
import pytest

from srefuse.files.archive import read_ark, write_entry, write_scp

MFCC, SCORES = "data/dev/mfcc.ark", "exp/scores/gmm_mfcc/dev/1side-1side"


def rewrite(source, target, change):
    entries = [(key, change(key, array)) for key, _, array in read_ark(source)]
    with target.open("wb") as file:
        for key, array in entries:
            if array is not None:
                write_entry(file, key, array)


def replace_in_sets(recipe, change, sets=("background", "dev", "eval")):
    for ark in (recipe.work / "data" / name / "mfcc.ark" for name in sets):
        rewrite(ark, ark, change)


def test_a_users_ark_is_used_until_force_and_then_kept_aside(recipe):
    ark = recipe.work / MFCC
    rewrite(ark, ark, lambda key, array: array * 0.5)
    mine = ark.read_bytes()
    outcome = recipe.steps()
    assert outcome.made == {name for name in recipe.first.made if re.search(r"/dev/(?!mfcc|vad|sounds)", name)}
    assert recipe.scores()["gmm_mfcc/dev/1side-1side"] != recipe.expected["gmm_mfcc/dev/1side-1side"]
    assert "using it as yours" in recipe.step("make_features").output and ark.read_bytes() == mine

    recipe.step("make_features", "--force")
    recipe.steps(first="train_background")
    assert recipe.scores() == recipe.expected and ark.with_name(".mfcc.ark.yours").read_bytes() == mine


def test_a_users_scp_is_used_until_it_is_removed(recipe, tmp_path):
    ark, scp = tmp_path / "mine.ark", (recipe.work / MFCC).with_suffix(".scp")
    rewrite(recipe.work / MFCC, ark, lambda key, array: array * (0.5 if key == "dev0_c" else 1))
    write_scp(scp, ark, {key: offset for key, offset, _ in read_ark(ark)})
    recipe.steps()
    assert str(ark) in scp.read_text() and recipe.scores() != recipe.expected

    rewrite(ark, ark, lambda key, array: array * 0.9)
    assert "is out of date" in recipe.step("score", status=2).output
    scp.unlink()
    outcome = recipe.steps()
    assert "yours" not in outcome.output and MFCC not in outcome.made and recipe.scores() == recipe.expected


@pytest.mark.parametrize("is_seen_first", [True, False])
def test_a_change_that_cannot_reach_a_users_file_stops_the_run(recipe, is_seen_first):
    path = recipe.work / SCORES
    mine = "".join(f"{line.rsplit(' ', 1)[0]} 1.5\r\n" for line in path.read_text().splitlines()[::-1]).encode()
    path.write_bytes(mine)
    if is_seen_first:
        assert "using it as yours" in recipe.step("score").output
    time.sleep(0.02)  # for the file system's clock
    recipe.step("enroll", "--set", "systems.gmm_mfcc.relevance=2")
    assert "have changed since it was put there" in recipe.step("score", status=2).output
    path.touch()
    assert "using it as yours" in recipe.step("score").output and path.read_bytes() == mine


def test_a_users_file_that_was_made_after_a_change_is_used(recipe):
    recipe.step("make_cohort", "--set", "features.mfcc.low=200")
    replace_in_sets(recipe, lambda key, array: array[:, :13])
    assert recipe.steps().output.count("using it as yours") == 3


def set_nan(path):
    rewrite(path, path, lambda key, array: np.where(key == "dev1_b", np.nan, array))


@pytest.mark.parametrize(
    ("name", "spoil", "step", "message"),
    [
        (MFCC, set_nan, "make_features", "'dev1_b' holds a value that is not a finite number"),
        (MFCC, lambda p: rewrite(p, p, lambda k, a: None if k == "dev1_b" else a), "score", "lacks 1 utterances"),
        (MFCC, lambda p: rewrite(p, p, lambda k, a: a[:, :5] if k == "dev1_b" else a), "score", "another dimension"),
        (MFCC, lambda path: os.truncate(path, path.stat().st_size // 2), "make_features", "cut off"),
        ("data/eval/mfcc.scp", lambda path: path.write_text("eval0_a\n"), "make_features", "mfcc.scp"),
        ("exp/models/ubm_mfcc.npz", lambda path: path.write_bytes(b""), "train_background", "is damaged"),
        ("exp/systems/gmm_mfcc/eval/1side.ark", lambda path: path.write_bytes(b""), "enroll", "no other can stand in"),
        ("exp/protocol.json", lambda path: path.write_text("{}"), "make_cohort", "enroll"),
        (SCORES, lambda path: os.truncate(path, path.read_bytes().index(b"\n") + 1), "score", "1side-1side"),
    ],
)
def test_a_file_that_is_not_valid_stops_the_run_and_stays(recipe, name, spoil, step, message):
    path = recipe.work / name
    original = path.read_bytes().replace(bytes(recipe.work), b"")
    spoil(path)
    spoilt = path.read_bytes()
    output = recipe.step(step, status=2).output
    assert message in output and f"To get the recipe's own, remove {path}" in output and path.read_bytes() == spoilt
    path.unlink()
    recipe.step("make_features" if name == MFCC else step)
    assert path.read_bytes().replace(bytes(recipe.work), b"") == original


def test_a_file_whose_record_is_damaged_is_not_guessed_at(recipe):
    (recipe.work / ".records" / f"{SCORES}.json").write_text("")
    assert "may or may not be yours" in recipe.step("score", status=2).output


def test_a_stream_of_another_dimension_in_one_set_is_named(recipe):
    replace_in_sets(recipe, lambda key, array: array[:, :13], ["dev"])
    assert "dev/mfcc.scp has 13 values a row" in recipe.step("make_features", status=2).output


def test_the_derived_sets_follow_a_stream_that_is_swapped_in_the_three_sets(recipe):
    for name in ("dev", "eval"):  # so that the cohort needs cuts
        lines = [f"{name}{speaker}_{letter}" for speaker in range(4) for letter in "abc"]
        segments = [f"{side} {side} 1.0 {2.0 if side.endswith('c') else 1.9}\n" for side in lines]
        (recipe.work / "data" / name / "segments").write_text("".join(segments))
    recipe.run("--stop-stage", 1)
    replace_in_sets(recipe, lambda key, array: array[:, :13])
    recipe.run("--stage", 1)
    origins = {key: array for key, _, array in read_ark(recipe.work / "data/background/mfcc.ark")}
    cuts = {key: array for key, _, array in read_ark(recipe.work / "data/cuts/mfcc.ark")}
    assert cuts
    for key, array in cuts.items():
        origin = origins[key.rpartition("-cut")[0]]
        assert 0.4 < len(array) / len(origin) < 0.55 and np.array_equal(array, origin[: len(array)])

    output = recipe.run("--set", "models.ubm_8.augmented=true", status=2).output
    assert "data/augmented/mfcc.ark" in output and "--set models.ubm_8.augmented=false" in output
    recipe.run("--stage", 1, "--stop-stage", 1, "--force", "--set", "models.ubm_8.augmented=true")
    assert {array.shape[1] for _, _, array in read_ark(recipe.work / "data/cuts/mfcc.ark")} == {36}


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_no_stored_file_runs_code(recipe, tmp_path):
    trap = Trap(tmp_path / "ran")
    (recipe.work / MFCC).write_bytes(b"dev0_a PKL" + pickle.dumps(trap))
    np.savez(recipe.work / "exp/models/ubm_mfcc.npz", __header__=np.array([trap], object))
    assert "is another type" in recipe.step("make_features", status=2).output
    assert "not a srefuse model" in recipe.step("train_background", status=2).output
    recipe.restore()

    scp = recipe.work / "data/eval/mfcc.scp"
    scp.write_text(f"eval0_a mkdir {trap.path} |\n")
    assert "commands are not run" in recipe.step("score", status=2).output
    assert not trap.path.exists() and "mkdir" in scp.read_text()


@pytest.mark.parametrize("compress", ["false", "true"])
def test_kaldi_reads_our_arks(recipe, kaldi, compress, tmp_path):
    plain = {key: array for key, _, array in read_ark(recipe.work / MFCC)}
    recipe.step("make_features", "--set", f"compress={compress}")
    assert (b"\0BCM " in (recipe.work / MFCC).read_bytes()) == (compress == "true")
    for program, name in [("copy-feats", "mfcc"), ("copy-vector", "vad"), ("copy-vector", "supervector_8")]:
        ours, copy = recipe.work / "data/dev" / name, tmp_path / "copy.ark"
        for source in (f"scp:{ours}.scp", f"ark:{ours}.ark"):
            subprocess.run([kaldi / program, source, f"ark,t:{copy}"], check=True, capture_output=True)
            for (key, _, seen), (our_key, _, array) in zip(
                read_ark(copy), read_ark(ours.with_suffix(".ark")), strict=True
            ):
                assert key == our_key
                np.testing.assert_allclose(seen, array, atol=1e-5)
                if name == "mfcc":
                    np.testing.assert_allclose(seen, plain[key], atol=0.05)


def test_kaldis_own_features_stand_in_for_ours(recipe, kaldi, tmp_path):
    scp = (recipe.work / MFCC).with_suffix(".scp")
    command = [kaldi / "copy-feats", "--compress=true", f"ark:{recipe.work / MFCC}", f"ark,scp:{tmp_path}/k.ark,{scp}"]
    subprocess.run(command, check=True, capture_output=True)
    assert SCORES in recipe.steps().made
    ours, theirs = (
        np.array(s["gmm_mfcc/dev/1side-1side"].split()[2::3], float) for s in (recipe.expected, recipe.scores())
    )
    assert 0.999 < np.corrcoef(ours, theirs)[0, 1] < 1
