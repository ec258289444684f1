#!/usr/bin/env python3
"""Export a finished run, then time `verify` and check it on dev: against the recipe, and across genders."""

import statistics
import sys
import time
from pathlib import Path

import numpy as np
import soundfile
from measure import call, machine, scratch_folder, table, timed

from srefuse.arrays import RATE
from srefuse.errors import run_program
from srefuse.files.datadir import DataDir
from srefuse.options import Parser
from srefuse.stages.sides import StoredSide
from srefuse.verification import Verifier

TRIALS = 300


def main() -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("--condition", default="1side-1side")
    parser.add_argument("work", type=Path, metavar="WORK")
    options = parser.parse()
    data, rng = DataDir(options.work / "data" / "dev"), np.random.default_rng(0)
    members = data.enrolments[data.enrolment_kind(options.condition)]
    lines = (options.work / "exp" / "scores" / "primary" / "dev" / options.condition).read_text().splitlines()
    trials = [lines[index].split() for index in rng.permutation(len(lines))[:TRIALS]]

    def audio(utterance: str) -> tuple[np.ndarray, int]:
        return StoredSide(data.path, utterance).samples(), RATE

    with scratch_folder(None) as folder:
        command = [sys.executable, "-m", "srefuse"]
        call(*command, "export", options.work, folder / "model")
        verifier, seconds, gaps, across = Verifier(folder / "model"), [], [], []
        gender = {model: data.gender[members[model][0]] for model, _, _ in trials}
        detected = [verifier.enroll(model, *map(audio, members[model])).gender == gender[model] for model in gender]
        for model in (model for model, is_right in zip(gender, detected, strict=True) if not is_right):
            verifier.enroll(model, *map(audio, members[model]), gender=gender[model], replace=True)
        for (model, test, llr), index in zip(trials, rng.permutation(len(trials)), strict=True):
            samples, start = audio(test), time.perf_counter()
            verdict = verifier.verify(model, samples)
            seconds.append(time.perf_counter() - start)
            gaps.append(abs(verdict.llr - float(llr)))
            others = [name for _, name, _ in trials if data.gender[name] != gender[model]]
            across += [verifier.verify(model, audio(others[index % len(others)]))] if others else []
        model = trials[0][0]
        soundfile.write(folder / "own.wav", *audio(members[model][0]))
        wall = min(
            timed(lambda: call(*command, "verify", folder / "model", model, folder / "own.wav")).wall for _ in range(5)
        )

    length = statistics.median(data.duration[test] for _, test, _ in trials)
    rows = [
        [f"verifying {length:.0f} s in a loaded model, median", f"{1000 * statistics.median(seconds):.0f} ms"],
        ["`srefuse verify`, from start to exit", f"{wall:.2f} s"],
        ["genders detected rightly", f"{sum(detected)} of {len(detected)}"],
        [
            "ratios within 0.001 of the recipe's, gender given",
            f"{sum(gap < 1e-3 for gap in gaps)} of {len(gaps)}",
        ],
        ["impostors of the other gender accepted", f"{sum(map(bool, across))} of {len(across)}"],
    ]
    print(f"{machine()}\n\n{table(['Measure', 'Found'], rows)}")


if __name__ == "__main__":
    run_program(main)
