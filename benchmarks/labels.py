#!/usr/bin/env python3
"""Measure stage 0's listening on labelled data directories, which are pooled.

It reports how often pitch gives the right gender, and how often labels are taken for one person: as they are, and
with each session, or each utterance where there are none, as a label of its own.
"""

import os
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from srefuse.corpus.dataset import DataSet
from srefuse.corpus.identities import alike_groups, detected_genders
from srefuse.corpus.reading import read_set
from srefuse.corpus.recordings import Inspector
from srefuse.corpus.settings import AudioSettings
from srefuse.corpus.voices import Voice, listen
from srefuse.errors import run_program
from srefuse.files.problems import gathering
from srefuse.options import Parser

SIZES, DRAWS = (12, 16, 24, 36), 25


def whole_sides(folder: Path) -> DataSet:
    with gathering() as problems:
        data = Inspector(AudioSettings("", False, False), 1).measure(read_set(folder, problems), "", problems, [])
    return data.only(name for name in data.speaker if not name.endswith("-10s"))


def report(title: str, voices: dict[str, Voice], person: dict[str, str]) -> None:
    groups = alike_groups(voices, [], [])
    wrong = sum(len({person[label] for label in group}) > 1 for group in groups)
    print(f"{title}: {len(voices)} labels, {sum(map(len, groups))} in {len(groups)} groups, {wrong} of them wrong")
    rng, people = np.random.default_rng(0), sorted(set(person.values()))
    draws = [set(rng.choice(people, size, replace=False)) for size in SIZES for _ in range(DRAWS)]
    subsets = [{label: voice for label, voice in voices.items() if person[label] in drawn} for drawn in draws]
    print(f"  stops {sum(bool(alike_groups(own, [], [])) for own in subsets)} of {len(draws)} draws of {SIZES} people")


def main() -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("folders", metavar="DIR", type=Path, nargs="+")
    parts = [whole_sides(folder) for folder in parser.parse().folders]
    start = time.process_time()
    voices = listen(parts, True, os.cpu_count() or 1)
    print(f"listening took {time.process_time() - start:.0f} CPU seconds")
    truth = {speaker: gender for data in parts for speaker, gender in data.gender.items()}
    print(f"genders: {sum(truth[s] == gender for s, gender in detected_genders(voices).items())} of {len(truth)} right")
    report("as labelled", voices, {label: label for label in voices})
    split = [replace(data, speaker={name: data.session.get(name, name) for name in data.speaker}) for data in parts]
    person = {own.speaker[u]: data.speaker[u] for own, data in zip(split, parts, strict=True) for u in data.speaker}
    report("split", listen(split, False, os.cpu_count() or 1), person)


if __name__ == "__main__":
    run_program(main)
