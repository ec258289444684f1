"""A work folder whose subsystems, vectors and quality measures are generated files, so stages 7 to 10 take a second."""

import csv

import kaldiio
import numpy as np
import pytest
import tomli_w

from srefuse.engine.config import load_config, parse_assignment, read_toml
from srefuse.files.tables import write_table
from srefuse.report.outputs import write_report
from srefuse.sources import find_recipe
from srefuse.stages.derived_sets import make_cohort
from srefuse.stages.enrolment import enroll_systems
from srefuse.stages.extraction import make_section
from srefuse.stages.fusers import fuse
from srefuse.stages.scoring import score_systems
from srefuse.stages.training import train_back_ends
from srefuse.stages.work import Work

SIDES = {"1side": 1, "3side": 3, "4side": 4}
KINDS = {"background": [], "dev": ["1side", "3side"], "eval": ["1side", "4side"]}
SYSTEMS = ("svm_lpcc", "snerf", "noise")


class Generated:
    """Speakers lie in two groups. svm_lpcc is good on one and snerf on the other, and noise on neither."""

    def __init__(self, folder, speakers=16):
        self.folder, self.exp, self.data = folder, folder / "work/exp", folder / "work/data"
        random = np.random.default_rng(0)
        for name, kinds in KINDS.items():
            data, count = self.data / name, 20 if name == "background" else speakers
            speaker = {f"{name}{s:02}-{n}": s for s in range(count) for n in range(9)}
            write_table(data / "utt2spk", {utterance: f"{name}{s:02}" for utterance, s in speaker.items()})
            write_table(data / "spk2gender", {f"{name}{s:02}": "fm"[s % 2] for s in range(count)})
            write_table(data / "utt2dur", dict.fromkeys(speaker, 30))
            write_table(data / "wav.scp", dict.fromkeys(speaker, "unused.wav"))
            for stream, size in (("vectors", 6), ("quality", 2)):
                shift = 20 * np.eye(size)[0] * (stream == "vectors")
                arrays = {u: (random.normal(size=size) + s % 2 * shift).astype("f") for u, s in speaker.items()}
                arrays[f"{name}00-8"] = np.zeros(0, "f")
                kaldiio.save_ark(str(folder / f"{stream}.{name}.ark"), arrays, scp=str(folder / f"{stream}.{name}.scp"))
            for kind in kinds:
                members = {f"m{s}": " ".join(f"{name}{s:02}-{n}" for n in range(SIDES[kind])) for s in range(count)}
                write_table(data / "enroll" / kind, members)
                trials = {f"m{m} {u}": (m, s) for m in range(count) for u, s in speaker.items() if u[-1] > "3"}
                labels = {trial: "target" if m == s else "nontarget" for trial, (m, s) in trials.items()}
                write_table(data / "trials" / f"{kind}-1side", labels)
                for number, system in enumerate(SYSTEMS):
                    gains = [[4, 0.5], [0.5, 3], [0, 0]][number]
                    scores = {t: random.normal() + (m == s) * gains[s % 2] for t, (m, s) in trials.items()}
                    write_table(folder / f"{system}.{name}.{kind}-1side", scores)

    def fuse(self, *settings, preset=None, work="work"):
        files = f"{self.folder}/{{name}}.{{{{set}}}}"
        layer = {
            "subsystems": list(SYSTEMS),
            "systems": {n: {"kind": "scores", "path": files.format(name=n) + ".{condition}"} for n in SYSTEMS},
            "features": {"quality": {"kind": "external", "scp": files.format(name="quality") + ".scp"}},
            "side_information": ["quality"],
            "projections": {"mllr_pca": {"vectors": "own"}},
            "vectors": {"own": {"kind": "external", "scp": files.format(name="vectors") + ".scp"}},
            "report": {"page": False, "draws": 200},
        }
        first = {"combiners": ["primary"], "fusion": {"primary": {"penalties": [0.02], "vectors": []}}}
        first["fusion"]["class_logistic"] = {"vectors": []}
        layers = [first, *([read_toml(find_recipe() / "conf" / f"{preset}.toml")] if preset else []), layer]
        config = load_config(find_recipe(), [*layers, *map(parse_assignment, settings)])
        (self.folder / work / "config.toml").write_text(tomli_w.dumps(config))
        work = Work(self.folder / work)
        make_cohort(work)
        for section in ("features", "models", "vectors"):
            make_section(work, section)
        train_back_ends(work, work.systems())
        enroll_systems(work, work.systems())
        score_systems(work, work.systems())
        for section in ("projections", "clusters"):
            make_section(work, section)
        fuse(work)
        return work

    def report(self, *settings, **options):
        write_report(work := self.fuse(*settings, **options))
        return work

    def table(self, name, **wanted):
        path = self.exp / ("results.tsv" if name == "results" else f"report/{name}.tsv")
        with path.open(encoding="utf-8") as file:
            rows = list(csv.DictReader(file, delimiter="\t"))
        return [row for row in rows if wanted.items() <= row.items()]

    def scores(self, system, set_name="eval", condition="1side-1side"):
        return np.loadtxt(self.exp / "scores" / system / set_name / condition, usecols=2)

    def trials(self, set_name="eval", condition="1side-1side"):
        """(models, tests, is_target)"""
        models, tests, labels = np.loadtxt(self.data / set_name / "trials" / condition, str).T
        return models, tests, labels == "target"


@pytest.fixture
def generated(tmp_path):
    return Generated(tmp_path)


@pytest.fixture
def tiny(tmp_path):
    return Generated(tmp_path, speakers=2)
