"""The whole default recipe, on a smaller demo corpus."""

import csv
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

from srefuse.files.archive import read_entry, read_scp
from srefuse.files.datadir import DataDir
from srefuse.stages.derived_sets import read_protocol
from srefuse.stages.sides import StoredSide
from srefuse.stages.work import Work
from srefuse.verification import Verifier
from srefuse.verification.audio import NewSide

ROOT = Path(__file__).resolve().parents[1]
DEFAULT = tomllib.loads((ROOT / "conf" / "default.toml").read_text())


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    command = [ROOT / "run.sh", "--work", folder, "--set", "corpus.demo_scale=0.4"]
    output = subprocess.check_output(command, env=os.environ | {"SREFUSE_PYTHON": sys.executable}, text=True)
    assert "not accuracy" in output
    return folder


def test_every_system_has_results_in_every_condition(work):
    rows = list(csv.DictReader((work / "exp" / "results.tsv").read_text().splitlines(), delimiter="\t"))
    systems = DEFAULT["subsystems"] + DEFAULT["combiners"]
    assert len({(row["system"], row["set"], row["condition"]) for row in rows}) == len(systems) * 2 * 7
    for system in systems:
        rates = [float(row["eer"]) for row in rows if row["system"] == system]
        assert np.mean(rates) < 48, f"{system} is no better than chance"


@pytest.mark.parametrize(
    ("stream", "dimension"),
    [("mfcc", 36), ("lpcc", 36), ("tdct", 108), ("phone_mfcc", 39), ("glds_mfcc", 9139), ("mllr", 3120)],
)
def test_streams_have_the_papers_dimensions(work, stream, dimension):
    folder = Work(work, is_dry=True)
    arrays = [folder.side("dev", utterance)[stream] for utterance in folder.data("dev").utterances]
    assert {array.shape[-1] for array in arrays if array.size} == {dimension}


def test_cohort_models_match_their_condition_and_come_from_the_background(work):
    data = {name: DataDir(work / "data" / name) for name in ("background", "cuts", "dev")}
    for kind, listed in read_protocol(work / "exp" / "protocol.json")["enroll"].items():
        sides = next(iter(data["dev"].enrolments[kind].values()))
        longest = max(data["dev"].duration[name] for names in data["dev"].enrolments[kind].values() for name in names)
        assert listed["cohort"]
        for members in listed["cohort"]:
            assert len(members) == len(sides)
            (speaker,) = {data[set_name].speaker[name] for set_name, name in members}
            assert speaker in data["background"].speaker.values()
            assert all(data[set_name].duration[name] <= 1.3 * longest for set_name, name in members)


def test_the_export_scores_as_the_recipe_does(work, tmp_path, monkeypatch):
    """With every subsystem to which `primary` gives weight. The corpus's words stand in for the recogniser's."""
    subprocess.run([sys.executable, "-m", "srefuse", "export", work, tmp_path / "model"], check=True)
    data, verifier, words = DataDir(work / "data" / "dev"), Verifier(tmp_path / "model"), {}
    monkeypatch.setattr(NewSide, "words", lambda side: words[side.samples().tobytes()])

    def audio(utterance):
        side = StoredSide(data.path, utterance)
        words[side.samples().tobytes()] = side.words()
        return side.samples(), 8000

    def lines(system):
        return [line.split() for line in (work / "exp/scores" / system / "dev/1side-1side").read_text().splitlines()]

    trials = lines("primary")
    distance = {name: read_entry(at)[1] for name, at in read_scp(data.path / "familiarity.scp").items()}
    enrolment = {model: sides[0] for model, sides in data.enrolments["1side"].items()}
    familiar = [at for at, (m, t, llr) in enumerate(trials) if distance[enrolment[m]] + distance[t] < 0 > float(llr)]
    assert len(verifier.description.conditions["1side-1side"].systems) >= 3
    for at in familiar[:: len(familiar) // 3]:
        model, test, llr = trials[at]
        gender = data.gender[enrolment[model]]
        verifier.enroll(model, audio(enrolment[model]), gender=gender, replace=True, condition="1side-1side")
        verdict = verifier.verify(model, audio(test), condition="1side-1side")
        assert verdict.scores == pytest.approx({name: float(lines(name)[at][2]) for name in verdict.scores}, abs=0.03)
        assert verdict.llr == pytest.approx(float(llr), abs=0.05)
