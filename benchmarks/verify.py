#!/usr/bin/env python3
"""Export a finished run, time the commands on it, and check them on dev: against the recipe, and across genders."""

import dataclasses
import statistics
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
from measure import call, machine, scratch_folder, table, timed

from srefuse.arrays import RATE
from srefuse.errors import run_program
from srefuse.files.datadir import DataDir
from srefuse.numerics.metrics import eer
from srefuse.options import Parser
from srefuse.stages.sides import StoredSide
from srefuse.verification import UnfamiliarAudioError, Verifier

TRIALS = 300
SPEAKERS = 10_000
ADAPTED = 70  # recordings
HOUR = 3600 * RATE


def milliseconds(actions: Iterable[Callable[[], object]]) -> str:
    """The median CPU time."""
    seconds = []
    for action in actions:
        with suppress(UnfamiliarAudioError):
            start = time.process_time()
            action()
            seconds.append(time.process_time() - start)
    return f"{1000 * statistics.median(seconds):.0f} ms"


def command_rows(folder: Path, speaker: str, audio: Path, size: str) -> list[list[str]]:
    """Each command's CPU time from start to exit, at the best of two runs."""
    commands = {
        "verify": [speaker, audio],
        "identify": [audio],
        "embed": ["--force", "--out", folder / "vectors", audio],
        "enroll": ["again", audio],
        "list": [],
        "remove": ["again"],
    }

    def seconds(name: str) -> float:
        line = [sys.executable, "-m", "srefuse", name, folder / "model", *commands[name]]
        return timed(partial(call, *line, statuses=(0, 1))).cpu  # 1 is a rejection

    rounds = [[seconds(name) for name in commands] for _ in range(2)]
    return [[f"`{name}`, {size}", f"{least:.2f} s"] for name, least in zip(commands, np.min(rounds, 0), strict=True)]


def fill(verifier: Verifier, name: str) -> None:
    """Enrol copies of one speaker with the model's values shuffled, which are as slow to score as real speakers."""
    speaker, rng = verifier.store.get(name), np.random.default_rng(0)
    for number in range(SPEAKERS - len(verifier.speakers())):
        arrays = {
            key: np.append(own[:4], rng.permutation(own[4:])) if key.startswith("model/") else own
            for key, own in speaker.arrays.items()
        }
        verifier.store.add(dataclasses.replace(speaker, name=f"copy {number}", arrays=arrays), replace=False)


def main() -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("--condition", default="1side-1side")
    parser.add_argument("work", type=Path, metavar="WORK")
    options = parser.parse()
    data, rng = DataDir(options.work / "data" / "dev"), np.random.default_rng(0)
    members = data.enrolments[data.enrolment_kind(options.condition)]
    lines = (options.work / "exp" / "scores" / "primary" / "dev" / options.condition).read_text().splitlines()
    trials = [lines[index].split() for index in rng.permutation(len(lines))[:TRIALS]]
    models, tests, labels = data.trials(options.condition)
    used = {*tests, *(members[model][0] for model in set(models))}
    audio = {
        name: (StoredSide(data.path, name).samples(), RATE)
        for name in used | {n for m, _, _ in trials for n in members[m]}
    }

    with scratch_folder(None) as folder:
        command = [sys.executable, "-m", "srefuse"]
        export = timed(partial(call, *command, "export", options.work, folder / "model")).cpu
        size = sum(path.stat().st_size for path in (folder / "model").rglob("*.npz"))
        verifier, gaps, across, detected = Verifier(folder / "model"), [], [], []
        gender = {model: data.gender[members[model][0]] for model, _, _ in trials}
        for model in gender:
            own = [audio[name] for name in members[model]]
            detected.append(verifier.enroll(model, *own).gender == gender[model])
            if not detected[-1]:
                verifier.enroll(model, *own, gender=gender[model], replace=True)
        for model, test, llr in trials:
            with suppress(UnfamiliarAudioError):
                gaps.append(abs(verifier.verify(model, audio[test]).llr - float(llr)))
                if others := [name for _, name, _ in trials if data.gender[name] != gender[model]]:
                    across.append(verifier.verify(model, audio[rng.choice(others)]))
        vectors = dict(zip(used, verifier.embed(*(audio[name] for name in used)), strict=True))
        cosines = np.array(
            [vectors[members[model][0]] @ vectors[test] for model, test in zip(models, tests, strict=True)]
        )
        model, own = trials[0][0], folder / "own.wav"
        soundfile.write(own, *audio[members[model][0]])
        soundfile.write(hour := folder / "hour.wav", np.concatenate([audio[n][0] for n in sorted(used)])[:HOUR], RATE)
        for number, name in enumerate(rng.permutation(sorted(used))[:ADAPTED]):
            soundfile.write(folder / f"place{number}.wav", *audio[name])
        rows = [["`export`", f"{export:.1f} s, {size / 1e6:.0f} MB"]]
        adapt = timed(partial(call, *command, "adapt", folder / "model", folder / "new", *folder.glob("place*"))).cpu
        rows.append([f"`adapt` on {ADAPTED} files, with {len(gender)} speakers to carry over", f"{adapt:.1f} s"])
        rows += command_rows(folder, model, own, f"{len(gender)} speakers")
        rows += command_rows(folder, model, hour, f"{soundfile.info(hour).duration / 60:.0f} minutes of audio")[:-2]
        rows.append(
            [
                "`verify` in a loaded model",
                milliseconds(partial(verifier.verify, m, audio[t]) for m, t, _ in trials[:50]),
            ]
        )
        fill(verifier, model)
        rows += command_rows(folder, model, own, f"{SPEAKERS:,} speakers")
        rows.append([f"`identify` among {SPEAKERS:,}, first query", milliseconds([partial(verifier.identify, own)])])
        rows.append(
            ["the same, later queries", milliseconds(partial(verifier.identify, audio[t]) for _, t, _ in trials[:50])]
        )

    rows += [
        ["genders detected as labelled", f"{sum(detected)} of {len(detected)}"],
        ["trials with a verdict", f"{len(gaps)} of {len(trials)}"],
        ["ratios within 0.02 of the recipe's, gender given", f"{sum(gap < 0.02 for gap in gaps)} of {len(gaps)}"],
        ["impostors of the other gender accepted", f"{sum(map(bool, across))} of {len(across)}"],
        ["EER of a plain cosine on `embed`'s vectors", f"{eer(cosines, labels == 1):.2f}%"],
    ]
    print(f"{machine()}\n\n{table(['Measure', 'Found'], rows)}")


if __name__ == "__main__":
    run_program(main)
