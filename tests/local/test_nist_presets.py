"""Each paper's whole preset, word systems included, on trees shaped like the discs with real speech inside.

The sides last 6 s and a set has 8 speakers, so this shows that every system hears the right speech, not how well.
"""

import csv
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
from local.spoken_discs import spoken_iir06, spoken_sri05

from srefuse.report.published import IIR_TABLE_2, SRI_COMBINERS, SRI_SUBSYSTEMS

RECIPE = Path(__file__).resolve().parents[2]


def run_preset(discs, corpus, preset, conditions, *changes):
    """Returns exp/ and what was printed, having checked that each subsystem scores each trial in its own way."""
    config, work = RECIPE / "conf" / f"{preset}.toml", discs.root.parent / "work"
    command = [RECIPE / "run.sh", "--corpus", corpus, "--config", config, "--work", work, "--nj", "1"]
    settings = [f"corpus.paths={discs.paths()}", f"conditions={','.join(conditions)}", "words.install=false"]
    command += [f"--set={setting}" for setting in (*settings, *changes, "report.draws=20", "report.page=false")]
    done = subprocess.run(command, env=os.environ | {"SREFUSE_PYTHON": sys.executable}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    for system in tomllib.loads(config.read_text())["subsystems"]:
        scores = np.loadtxt(work / "exp/scores" / system / "eval" / conditions[-1], usecols=2)
        assert len(scores) == 64 and len(set(scores)) > 32, system
    (fused,) = table(work / "exp/results.tsv", system="primary", set="eval", condition=conditions[-1])
    assert float(fused["eer"]) < 35
    return work / "exp", done.stdout


def table(path, **wanted):
    with path.open() as file:
        return [row for row in csv.DictReader(file, delimiter="\t") if wanted.items() <= row.items()]


def test_sri05(shared, tmp_path):
    discs = spoken_sri05(tmp_path / "discs", shared / "libritel")
    exp, printed = run_preset(discs, "sre04", "sri2005", ["1side-1side", "8sides-1side"])
    assert len(table(exp / "report/sri_table2.tsv", set="eval", condition="1side-1side", trials="all")) == 14

    rows = table(exp / "report/sri_beside_published.tsv", trials="common")
    published = [(row["system"], float(row["published_dcf100"]), float(row["published_eer"])) for row in rows]
    assert published == SRI_SUBSYSTEMS + SRI_COMBINERS and published[-1] == ("class_perceptron_4x4", 2.194, 5.13)
    for row in rows:
        (own,) = table(exp / "report/subsets.tsv", system=row["system"], condition="1side-1side", trials="common")
        assert (row["eer"], float(row["dcf100"])) == (own["eer"], pytest.approx(10 * float(own["min_dcf"])))
    assert "This run beside SRI05" in printed and "beside IIR06" not in printed


def test_iir06(shared, tmp_path):
    discs = spoken_iir06(tmp_path / "discs", shared / "libritel")
    for transcripts in discs.root.glob("*/asr_tran"):  # SRE04's are enough to train the English phone models
        if transcripts.parent.name != "sre04":
            shutil.rmtree(transcripts)
    conditions = ["1conv4w-1conv4w", "8conv4w-1conv4w"]
    exp, printed = run_preset(discs, "sre06", "iir2006", conditions, "phones.english.hours=0.1")
    assert "to recognise" not in printed
    assert {path.parts[-3] for path in exp.glob("systems/*/cohort/8conv4w.ark")} == {"svm_mfcc", "svm_lpcc"}
    assert [len(path.read_text().splitlines()) for path in exp.glob("submissions/IIR_?.txt")] == [128] * 3

    rows = table(exp / "report/iir_beside_published.tsv")
    assert [(row["system"], float(row["published_test_xrt"])) for row in rows] == [(r[0], r[3]) for r in IIR_TABLE_2]
    assert all(float(row["test_xrt"]) > 0 for row in rows)
    assert "beside IIR06" in printed and "beside SRI05" not in printed
