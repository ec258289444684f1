"""A user's file in place of ours is used; a damaged one is kept aside and made again."""

import os
import pickle
import subprocess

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


def test_a_users_ark_is_used_until_force(recipe):
    ark = recipe.work / MFCC
    rewrite(ark, ark, lambda key, array: array * 0.5)
    mine = ark.read_bytes()
    outcome = recipe.steps()
    assert outcome.made == {name for name in recipe.first.made if "/dev/" in name} - {MFCC, "data/dev/vad.ark"}
    assert recipe.scores()["gmm_mfcc/dev/1side-1side"] != recipe.expected["gmm_mfcc/dev/1side-1side"]

    again = recipe.step("make_features", "--set", "features.mfcc.low=200")
    assert "using it as yours" in again.output and "data/eval/mfcc.ark" in again.made and ark.read_bytes() == mine
    recipe.step("make_features", "--set", "features.mfcc.low=100", "--force")
    recipe.steps(first="train_background")
    assert recipe.scores() == recipe.expected


def test_a_users_scp_is_used_until_it_is_removed(recipe, tmp_path):
    ark, scp = tmp_path / "mine.ark", (recipe.work / MFCC).with_suffix(".scp")
    rewrite(recipe.work / MFCC, ark, lambda key, array: array * (0.5 if key == "dev0_c" else 1))
    write_scp(scp, ark, {key: offset for key, offset, _ in read_ark(ark)})
    recipe.steps()
    assert str(ark) in scp.read_text() and recipe.scores() != recipe.expected

    rewrite(ark, ark, lambda key, array: array * 0.9)
    assert "is out of date: run stage" in recipe.step("score", status=2).output
    scp.unlink()
    outcome = recipe.steps()
    assert "yours" not in outcome.output and MFCC not in outcome.made and recipe.scores() == recipe.expected


def test_a_users_scores_are_kept_until_force(recipe):
    path = recipe.work / SCORES
    mine = "".join(f"{line.rsplit(' ', 1)[0]} 1.5\r\n" for line in path.read_text().splitlines()[::-1]).encode()
    path.write_bytes(mine)
    assert "using it as yours" in recipe.steps("--set", "systems.gmm_mfcc.top=1", first="enroll").output
    assert path.read_bytes() == mine
    assert SCORES in recipe.step("score", "--force").made


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda key, array: None if key == "dev1_b" else array, "lacks 1 utterances, such as 'dev1_b'"),
        (lambda key, array: array[:, :5] if key == "dev1_b" else array, "'dev1_b' has another dimension"),
    ],
)
def test_a_users_ark_that_does_not_fit_is_refused_and_left(recipe, change, message):
    ark = recipe.work / MFCC
    rewrite(ark, ark, change)
    mine = ark.read_bytes()
    assert message in recipe.step("make_features", status=2).output
    assert ark.read_bytes() == mine


def overwrite_middle(path, filler):
    with path.open("r+b") as file:
        file.seek(path.stat().st_size // 2 + 300 * (path.stat().st_size > 10_000))
        file.write(filler)


def decay(path):
    """One digit changes, and the date does not."""
    status, data = path.stat(), path.read_bytes()
    path.write_bytes(data[:-2] + (b"1" if data[-2:-1] != b"1" else b"2") + data[-1:])
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


DAMAGE = {
    "deleted": lambda path: path.unlink(),
    "emptied": lambda path: path.write_bytes(b""),
    "halved": lambda path: os.truncate(path, path.stat().st_size // 2 + 1),
    "end lost": lambda path: os.truncate(path, path.stat().st_size - 3),
    "zeroed": lambda path: overwrite_middle(path, bytes(16)),
    "garbled": lambda path: overwrite_middle(path, bytes(range(130, 146))),
    "replaced by noise": lambda path: path.write_bytes(np.random.default_rng(0).bytes(500)),
    "decayed": decay,
}
ARTIFACTS = [
    MFCC,
    "data/eval/supervector_8.ark",
    "exp/models/ubm_mfcc.npz",
    "exp/systems/gmm_mfcc/eval/1side.ark",
    "exp/protocol.json",
    SCORES,
]


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_artifacts_are_made_again(recipe, damage):
    paths = [recipe.work / name for name in [*ARTIFACTS, "data/eval/mfcc.scp"]]
    originals = [path.read_bytes() for path in paths]
    for path in paths:
        DAMAGE[damage](path)
    broken = (recipe.work / MFCC).read_bytes() if damage != "deleted" else None
    recipe.step("make_cohort")
    outcome = recipe.steps()
    assert [path.read_bytes() for path in paths] == originals and "yours" not in outcome.output
    assert outcome.made == set(ARTIFACTS) - {"exp/protocol.json"}
    assert broken is None or (recipe.work / "data/dev/.mfcc.ark.damaged").read_bytes() == broken


def test_damaged_records_cost_only_time(recipe):
    for index, path in enumerate(sorted((recipe.work / ".records").rglob("*.json"))):
        path.write_text(["", "[1]", "{", "7"][index % 4])
    outcome = recipe.run()
    assert outcome.made == recipe.first.made and "yours" not in outcome.output
    assert recipe.scores() == recipe.expected


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_no_stored_file_runs_code(recipe, tmp_path):
    trap = Trap(tmp_path / "ran")
    (recipe.work / MFCC).write_bytes(b"dev0_a PKL" + pickle.dumps(trap))
    np.savez(recipe.work / "exp/models/ubm_mfcc.npz", __header__=np.array([trap], object))
    assert recipe.steps().output.count("is damaged and will be made again") == 2

    scp = recipe.work / "data/eval/mfcc.scp"
    scp.write_text(f"eval0_a mkdir {trap.path} |\n")
    assert "pipes and ranges are not read" in recipe.step("score", status=2).output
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
