#!/usr/bin/env python3
"""Stands in for your own toolkit in the examples: writes features, vectors and scores for a work folder's sets."""

import argparse
from pathlib import Path

import kaldiio
import numpy as np

from srefuse.arrays import RATE, Matrix
from srefuse.files.audio import read_audio
from srefuse.files.datadir import DataDir
from srefuse.numerics.cepstra import filterbank, filterbank_cepstra, power_spectrum


def cepstra(data: DataDir, utterance: str) -> Matrix:
    recording, start, end = data.segment[utterance]
    samples = read_audio(data.source[recording])[round(start * RATE) : None if end is None else round(end * RATE)]
    return filterbank_cepstra(power_spectrum(samples), filterbank(24, 100, 3800, True), 19)[:, 1:]


def write_set(data: DataDir, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    frames = {utterance: cepstra(data, utterance) for utterance in data.utterances}
    vectors = {utterance: np.append(rows.mean(axis=0), rows.std(axis=0)) for utterance, rows in frames.items()}
    for name, arrays in (("frames", frames), ("vectors", vectors)):
        kaldiio.save_ark(str(out / f"{name}.ark"), arrays, scp=str(out / f"{name}.scp"))
    for condition in data.conditions:
        enrolments = data.enrolments[data.enrolment_kind(condition)]
        models = {model: np.mean([vectors[side] for side in sides], axis=0) for model, sides in enrolments.items()}
        with (out / f"{condition}.scores").open("w", encoding="utf-8") as file:
            for model, test in zip(*data.trials(condition)[:2], strict=True):
                print(model, test, -np.linalg.norm(models[model] - vectors[test]), file=file)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("out", type=Path)
    options = parser.parse_args()
    for name in ("background", "cohort", "dev", "eval"):
        if (options.work / "data" / name).is_dir():
            write_set(DataDir(options.work / "data" / name), options.out / name)
