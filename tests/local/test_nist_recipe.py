"""Each preparation through the whole recipe, on trees shaped like the discs."""

import csv
import os
import shutil
import subprocess
import sys
from pathlib import Path

from local.discs import Discs, iir06_discs, real_sre06, sri05_discs

RECIPE = Path(__file__).resolve().parents[2]
CHEAP = ["--systems", "svm_lpcc,gmm_mfcc", "--set", "defaults.ubm.components=8", "--set", "report.draws=20"]
CHEAP += ["--set", "report.page=false", "--set", "features.sounds.detect=false"]  # a buzz is not taken for a voice
IIR06 = ["--corpus", "sre06", "--config", RECIPE / "conf" / "iir2006.toml"]
SRI05 = ["--corpus", "sre04", "--set", 'combiners=["primary", "perceptron"]', "--set", "defaults.fusion.split_dev=true"]


def run(paths, *options, status=0):
    """From the folder of the file of paths, which is named as a user would name it."""
    command = [RECIPE / "run.sh", "--set", f"corpus.paths={paths.name}", "--work", "../work", "--nj", "1"]
    environment = os.environ | {"SREFUSE_PYTHON": sys.executable}
    done = subprocess.run(
        [*command, *CHEAP, *options], cwd=paths.parent, env=environment, capture_output=True, text=True
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def results(tmp_path, system, table="results.tsv"):
    with (tmp_path / "work/exp" / table).open() as file:
        rows = csv.DictReader(file, delimiter="\t")
        return {row["condition"]: row for row in rows if (row["system"], row["set"]) == (system, "eval")}


def records(tmp_path, name):
    return [line.split() for line in next(tmp_path.glob(f"work/exp/submissions/{name}*")).read_text().splitlines()]


def indexed(discs, year):
    """The start of a submission's record for each line of the year's indexes."""
    starts = []
    for path in discs.root.glob(f"{year}/**/*.ndx"):
        enrolment, test = path.stem.split("-")
        for model, sex, segment, *channel in map(str.split, path.read_text().splitlines()):
            starts.append([enrolment, "n", test, sex, model, segment, *map(str.lower, channel)])
    return sorted(starts)


def test_sre06_in_seven_conditions(tmp_path):
    discs = iir06_discs(tmp_path / "the discs", "ldc")
    run(discs.paths(), *IIR06)
    rows = results(tmp_path, "poly_svm")
    assert len(rows) == 7
    assert (rows["1conv4w-1conv4w"]["targets"], rows["1conv4w-1conv4w"]["nontargets"]) == ("8", "8")
    assert results(tmp_path, "poly_svm", "report/subsets.tsv")["1conv4w-1conv4w"]["targets"] == "4"
    for name in ("IIR_1", "IIR_2", "IIR_3"):
        assert sorted(record[:-2] for record in records(tmp_path, name)) == indexed(discs, "sre06")


def test_sre06_on_a_slice_of_nists_lists(shared, tmp_path):
    discs = Discs(tmp_path / "discs", "nist")
    real_sre06(discs, shared / "nist" / "sre06")
    discs.evaluation("sre05", range(25000, 25008))
    run(discs.paths(), *IIR06)
    trials = [line.split() for line in (tmp_path / "work/data/eval/trials/1conv4w-1conv4w").read_text().splitlines()]
    row = results(tmp_path, "primary")["1conv4w-1conv4w"]
    assert int(row["targets"]) == sum(label == "target" for *_, label in trials) > 0
    assert all(record[:-2] in indexed(discs, "sre06") for record in records(tmp_path, "IIR_1"))


def test_sre06_without_a_key_writes_submissions(tmp_path):
    discs = iir06_discs(tmp_path / "discs", "nist")
    shutil.rmtree(discs.root / "sre06" / "keys")
    run(discs.paths(), *IIR06)
    assert sorted(record[:-2] for record in records(tmp_path, "IIR_2")) == indexed(discs, "sre06")
    assert {record[-2] for record in records(tmp_path, "IIR_2")} == {"t", "f"}


def test_sre04(tmp_path):
    discs = sri05_discs(tmp_path / "discs", "nist")
    run(discs.paths(), *SRI05)
    rows = results(tmp_path, "perceptron")
    assert rows["1side-1side"]["targets"] == rows["8sides-1side"]["targets"] == "8"  # dev lacks the second
    assert results(tmp_path, "perceptron", "report/subsets.tsv")["1side-1side"]["targets"] == "4"
    assert sorted(record[:-2] for record in records(tmp_path, "primary")) == indexed(discs, "sre04")


def test_a_cut_off_file_stops_stage_0_unless_it_may_be_dropped(tmp_path):
    discs = sri05_discs(tmp_path / "discs", "nist")
    damaged = [next(discs.root.glob(pattern)) for pattern in ("**/xaaa.sph", "**/fe_03_*.sph")]
    for path in damaged:
        path.write_bytes(path.read_bytes()[:2000])
    printed = run(discs.paths(), *SRI05, "--stop-stage", "0", status=2)
    assert all(f"{path.name}: the file is cut off" in printed for path in damaged)
    run(discs.paths(), *SRI05, "--stop-stage", "0", "--set", "corpus.drop_unreadable=true")
    assert "xaaa" not in (tmp_path / "work/data/eval/trials/10sec-10sec").read_text()
