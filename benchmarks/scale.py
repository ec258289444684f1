#!/usr/bin/env python3
"""Run the IIR06 preset at fractions of SRE06's size, and print each stage's CPU time and memory, and the disk used.

Each side is five minutes of one speaker of --corpus's background: recordings in a new order, each followed by as much
quiet, as in one side of a call. One test lasts an hour. Speakers repeat, so the scores say nothing of accuracy.
"""

import csv
import itertools
import multiprocessing
import os
import shutil
import sys
from collections import defaultdict
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
from measure import CORES, RECIPE, background_of, call, machine, scratch_folder, table, timed

from srefuse.arrays import RATE
from srefuse.errors import InputError, run_program
from srefuse.files.atomic import write_text
from srefuse.files.audio import Source, read_audio
from srefuse.files.ctm import Word, format_ctm, read_ctm
from srefuse.options import Parser

BACKGROUND, MODELS, TESTS, TRIALS = 8000, 800, 3700, 54_000  # at full size
SIDES_A_SPEAKER = 8  # in the background
DEV_SHARE = 0.25  # of eval's size
SECONDS, LONG_SECONDS = 300, 3600
NOISE_SAMPLES = 100_003  # that repeat, out of step with the frames
STAGES = range(11)


class Voice(NamedTuple):
    gender: str
    recordings: list[tuple[Source, list[Word]]]


class Side(NamedTuple):
    name: str
    speaker: str
    voice: Voice
    seconds: float


def voices_of(corpus: str, work: Path) -> list[Voice]:
    """Of the two genders in turn."""
    data = background_of(corpus, work)
    if not (data.has("corpus.ctm") and data.has("spk2gender")):
        raise InputError("the corpus's background needs a words.ctm and a spk2gender")
    words, voices = read_ctm(data.path / "corpus.ctm"), {}
    for utterance, (recording, _, _) in data.segment.items():
        voice = voices.setdefault(data.speaker[utterance], Voice(data.gender[utterance], []))
        voice.recordings.append((data.source[recording], words.get(recording, [])))
    richest = sorted(voices.values(), key=lambda voice: -len(voice.recordings))
    return list(itertools.chain(*zip(*([v for v in richest if v.gender == g] for g in "fm"), strict=False)))


decoded = lru_cache(32)(read_audio)


def record(folder: Path, side: Side, seed: int) -> str:
    """Write the side's audio, and return its CTM lines."""
    rng, at, words = np.random.default_rng(seed), 0, []
    samples = np.resize(rng.standard_normal(NOISE_SAMPLES, np.float32) * 0.001, round(side.seconds * RATE))
    while at < len(samples):
        source, spoken = side.voice.recordings[rng.integers(len(side.voice.recordings))]
        speech = decoded(source)[: len(samples) - at]
        samples[at : at + len(speech)] += speech * rng.uniform(0.5, 0.9)
        words += [(at / RATE + start, span, w) for start, span, w in spoken if start + span <= len(speech) / RATE]
        at += 2 * len(speech) + int(rng.integers(80))
    soundfile.write(folder / f"{side.name}.wav", samples, RATE, "ULAW")
    return format_ctm({side.name: words})


def scored_set(name: str, share: float, voices: list[Voice], seconds: float) -> tuple[list[Side], dict[str, list[str]]]:
    """Each test meets its own speaker's model, and the next ones of its gender."""
    count = 2 * max(round(MODELS * share / 2), 3)
    models = [Side(f"{name}{n:04}-enrol", f"{name}{n:04}", voices[n % len(voices)], seconds) for n in range(count)]
    tests = [models[n % count] for n in range(max(round(TESTS * share), 2 * count))]
    tests = [side._replace(name=f"{side.speaker}-test{n}") for n, side in enumerate(tests)]
    if name == "eval":
        tests[0] = tests[0]._replace(seconds=seconds * LONG_SECONDS / SECONDS)
    trials = [
        f"{models[(n + 2 * step) % count].speaker} {test.name} {'nontarget' if step else 'target'}"
        for n, test in enumerate(tests)
        for step in range(min(TRIALS * (n + 1) // TESTS - TRIALS * n // TESTS, count // 2))
    ]
    return models + tests, {"enroll/1side": [f"{s.speaker} {s.name}" for s in models], "trials/1side-1side": trials}


def write_corpus(root: Path, fraction: float, voices: list[Voice], seconds: float) -> dict[str, str]:
    speakers = [n // SIDES_A_SPEAKER for n in range(max(round(BACKGROUND * fraction), 6 * SIDES_A_SPEAKER))]
    background = [Side(f"b{s:04}-{n}", f"b{s:04}", voices[s % len(voices)], seconds) for n, s in enumerate(speakers)]
    sets = {
        "background": (background, {}),
        "dev": scored_set("dev", fraction * DEV_SHARE, voices[::-1], seconds),
        "eval": scored_set("eval", fraction, voices[::-1], seconds),
    }
    (root / "audio").mkdir(parents=True)
    seeds = itertools.count()
    for name, (sides, tables) in sets.items():
        with multiprocessing.Pool(CORES) as pool:
            words = pool.starmap(record, [(root / "audio", side, next(seeds)) for side in sides])
        write_text(root / name / "words.ctm", "".join(words))
        tables["wav.scp"] = [f"{side.name} audio/{side.name}.wav" for side in sides]
        tables["utt2spk"] = [f"{side.name} {side.speaker}" for side in sides]
        tables["spk2gender"] = sorted({f"{side.speaker} {side.voice.gender}" for side in sides})
        for table_name, lines in tables.items():
            write_text(root / name / table_name, "".join(f"{line}\n" for line in lines))
    return {
        "hours of audio": f"{sum(side.seconds for sides, _ in sets.values() for side in sides) / 3600:.1f}",
        "background sides": f"{len(background):,}",
        "eval models": f"{len(sets['eval'][1]['enroll/1side']):,}",
        "eval trials": f"{len(sets['eval'][1]['trials/1side-1side']):,}",
    }


def run_stages(corpus: Path, work: Path, settings: list[str]) -> dict[str, str]:
    command = [RECIPE / "run.sh", "--corpus", corpus, "--work", work, "--config", "conf/iir2006.toml"]
    command += [f"--set={setting}" for setting in settings]
    figures, peaks, costs = {}, [], []
    for stage in STAGES:
        costs.append(timed(lambda stage=stage: peaks.append(call(*command, "--stage", stage, "--stop-stage", stage))))
        figures[f"stage {stage}"] = f"{costs[-1].cpu:.0f} CPU s, {peaks[-1] / 1e9:.2f} GB"
        print(f"stage {stage}: {figures[f'stage {stage}']}", file=sys.stderr)
    return figures | {
        "all stages": f"{sum(cost.cpu for cost in costs):.0f} CPU s, {max(peaks) / 1e9:.2f} GB",
        f"seconds on {CORES} cores": f"{sum(cost.wall for cost in costs):.0f}",
        "work folder": f"{sum(path.stat().st_size for path in work.rglob('*')) / 1e9:.2f} GB",
        **real_time_factors(work),
    }


def real_time_factors(work: Path) -> dict[str, str]:
    with (work / "exp" / "report" / "iir_table2.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    return {
        f"`{r['system']}` xRT: enrolment, test": f"{float(r['enrolment_xrt']):.2g}, {float(r['test_xrt']):.2g}"
        for r in rows
    }


def main() -> None:
    parser = Parser(description=__doc__)
    add = parser.add_argument
    add("fractions", type=float, nargs="+", metavar="FRACTION", help="such as 0.1 0.33")
    add("--corpus", default="demo", help="whose speech is repeated (%(default)s)")
    add("--seconds", type=float, default=SECONDS, help="of a side; the long test is 12 times this (%(default)s)")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="for the recipe, such as compress=false")
    add("--scratch", type=Path, metavar="DIR", help="work here, and keep the last corpus and work folder")
    add("--out", type=Path, metavar="FILE", help="write the table here too")
    options = parser.parse()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or every step would compile the library again
    rows = defaultdict(list)
    with scratch_folder(options.scratch) as folder:
        if any(folder.iterdir()):
            raise InputError(f"{folder} is not empty: give another --scratch")
        voices = voices_of(options.corpus, folder / "source")
        for fraction in options.fractions:
            for name in "corpus", "work":  # of the fraction before
                shutil.rmtree(folder / name, ignore_errors=True)
            figures = write_corpus(folder / "corpus", fraction, voices, options.seconds)
            print(figures, file=sys.stderr)
            for name, figure in (figures | run_stages(folder / "corpus", folder / "work", options.set)).items():
                rows[name].append(figure)
    header = ["Share of SRE06's size", *(f"{fraction:g}" for fraction in options.fractions)]
    text = f"{machine()} Memory is the peak of the largest process. {' '.join(options.set)}".rstrip() + "\n\n"
    print(text := text + table(header, [[name, *figures] for name, figures in rows.items()]))
    if options.out:
        options.out.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    run_program(main)
