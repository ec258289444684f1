#!/usr/bin/env python3
"""Train conf/fast.toml with one handset left out of the background and of dev, and score eval's tests on it.

The corpus is a folder with sets and utt2handset, whose wav.scp files hold paths.
"""

from pathlib import Path

import numpy as np
from measure import RECIPE, call, scratch_folder, table

from srefuse.errors import run_program
from srefuse.files.atomic import write_text
from srefuse.files.datadir import DataDir
from srefuse.files.tables import format_trials, write_lists, write_table
from srefuse.numerics.metrics import evaluate
from srefuse.options import Parser

VARIANTS = {"left out": [], "left out, no augmentation": ["--set", "systems.sv_mfcc.augmented=false"]}


def write_corpus(source: Path, target: Path, condition: str, left_out: str) -> None:
    for name in ("background", "dev", "eval"):
        data, folder = DataDir(source / name), target / name
        kept = {side for side in data.utterances if name == "eval" or data.handset[side] != left_out}
        if name != "background":
            kind = data.enrolment_kind(condition)
            models = {model: sides for model, sides in data.enrolments[kind].items() if kept.issuperset(sides)}
            trials = [t for t in zip(*data.trials(condition), strict=True) if t[0] in models and t[1] in kept]
            kept = {test for _, test, _ in trials}.union(*models.values())
            write_lists(folder / "enroll" / kind, models)
            write_text(folder / "trials" / condition, format_trials(*zip(*trials, strict=True)))
        write_table(folder / "utt2spk", {side: data.speaker[side] for side in kept})
        write_table(folder / "spk2gender", {data.speaker[side]: data.gender[side] for side in kept})
        recordings = {data.segment[side].recording for side in kept}
        write_table(folder / "wav.scp", {recording: source / data.locations[recording] for recording in recordings})
        if data.has("segments"):
            write_table(folder / "segments", {side: data.segment_lines[side] for side in kept})


def main() -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("--condition", default="1side-1side")
    parser.add_argument("corpus", type=Path)
    options = parser.parse()
    tested = DataDir(options.corpus / "eval")
    _, tests, labels = tested.trials(options.condition)
    handsets = np.array([tested.handset[test] for test in tests])

    with scratch_folder(None) as folder:

        def scores(left_out: str, changes: list[str]) -> np.ndarray:
            corpus, work = folder / f"corpus {left_out}", folder / f"work {left_out}"
            if not corpus.exists():
                write_corpus(options.corpus.resolve(), corpus, options.condition, left_out)
            call(RECIPE / "run.sh", "--corpus", corpus, "--work", work, "--config", "fast", "--stop-stage", 9, *changes)
            return np.loadtxt(work / "exp" / "scores" / "primary" / "eval" / options.condition, usecols=2)

        seen, rows = scores("none", []), []
        for handset in np.unique(handsets):
            own = handsets == handset
            runs = [seen, *(scores(handset, changes) for changes in VARIANTS.values())]
            found = [evaluate(run[own], labels[own] == 1) for run in runs]
            rows.append([handset, *(f"{m.eer:.1f} / {m.min_dcf:.2f} / {m.act_dcf:.2f}" for m in found)])
    print("EER % / minDCF / actual DCF\n\n" + table(["Test handset", "trained on", *VARIANTS], rows))


if __name__ == "__main__":
    run_program(main)
