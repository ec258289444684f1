#!/usr/bin/env python3
"""Kaldi's i-vector system as a baseline, with three back ends and five score normalisations.

    ./run.sh --corpus libritel --work work/libritel --stop-stage 0
    benchmarks/kaldi_baseline.py work/libritel/data work/kaldi

Kaldi trains on the background and computes every raw score. The variant with the lowest mean minDCF on dev is the
baseline. Scores go to OUT/scores/<back end>_<norm>/<set>/<condition>. Kaldi's programs are on PATH or in KALDI_BIN.
"""

import argparse
import os
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from io import BytesIO
from itertools import product, zip_longest
from pathlib import Path

import numpy as np
import soundfile
from measure import machine, table, timed

from srefuse.arrays import RATE, Matrix, Vector
from srefuse.errors import InputError, run_program
from srefuse.files.audio import read_audio
from srefuse.files.datadir import DataDir
from srefuse.files.scores import write_scores
from srefuse.files.tables import write_lists
from srefuse.numerics.metrics import eer, min_dcf
from srefuse.options import Parser, positive_integer

SCORED_SETS = ("dev", "eval")
BACK_ENDS = ("cosine", "lda", "plda")
NORMS = ("none", "t", "zt", "s", "as")
COHORT_SIDES = 200  # of each gender, as in conf/default.toml
COHORT_TOP = 50  # that adaptive S-norm keeps
UBM_PASSES, EXTRACTOR_PASSES = 4, 5

Figures = dict[tuple[str, str, str], tuple[float, float]]  # (variant, set, condition): EER and minDCF


class Kaldi:
    """Runs Kaldi's programs in one folder, so that no command holds a path of the user's."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        path = os.pathsep.join(filter(None, [os.environ.get("KALDI_BIN"), os.environ["PATH"]]))
        self.environment = os.environ | {"PATH": path, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        if not shutil.which("ivector-extract", path=path):
            raise InputError("Kaldi's ivector-extract is not on PATH or in KALDI_BIN; see docs/libritel.md")

    def __call__(self, *pipeline: str) -> None:
        command = ["bash", "-o", "pipefail", "-c", " | ".join(pipeline)]
        with (self.folder / "log").open("a") as log:
            if subprocess.run(command, cwd=self.folder, env=self.environment, stderr=log).returncode:
                raise InputError(f"'{command[-1]}' failed; see {log.name}")


def write_audio(data: DataDir, archive: Path) -> None:
    """A Kaldi archive of the 8 kHz samples that the recipe's own systems hear."""
    samples_of = lru_cache(1)(lambda recording: read_audio(data.source[recording]))
    with archive.open("wb") as file:
        for utterance in data.utterances:
            recording, start, end = data.segment[utterance]
            samples = samples_of(recording)[round(start * RATE) : None if end is None else round(end * RATE)]
            soundfile.write(wave := BytesIO(), np.clip(samples, -1, 1), RATE, "PCM_16", format="WAV")
            file.write(f"{utterance} ".encode() + wave.getvalue())


def make_features(kaldi: Kaldi, data: DataDir, band: list[int]) -> None:
    """20 cepstra with deltas and double deltas, less a sliding mean, on the frames that pass an energy threshold."""
    write_audio(data, kaldi.folder / "audio.ark")
    settings = f"--sample-frequency={RATE} --low-freq={band[0]} --high-freq={band[1]} --num-ceps=20 --dither=0"
    kaldi(f"compute-mfcc-feats {settings} ark:audio.ark ark:cepstra.ark")
    kaldi("compute-vad --vad-energy-threshold=5.5 --vad-energy-mean-scale=0.5 ark:cepstra.ark ark:vad.ark")
    kaldi(
        "add-deltas ark:cepstra.ark ark:-",
        "apply-cmvn-sliding --center=true --cmn-window=300 ark:- ark:-",
        "select-voiced-frames ark:- ark,s,cs:vad.ark ark:frames.ark",
    )


def train_ubm(kaldi: Kaldi, gaussians: int) -> None:
    kaldi("subsample-feats --n=3 ark:frames.ark ark:subsampled.ark")
    growth = f"--num-gauss-init={max(gaussians // 2, 1)} --num-gauss={gaussians} --num-iters=20 --num-frames=500000"
    kaldi(f"gmm-global-init-from-feats {growth} ark:subsampled.ark ubm")
    for _ in range(UBM_PASSES):
        kaldi("gmm-global-acc-stats ubm ark:subsampled.ark statistics")
        kaldi("gmm-global-est --remove-low-count-gaussians=false ubm statistics ubm")


def train_extractor(kaldi: Kaldi, dimensions: int) -> None:
    kaldi(
        "gmm-global-to-fgmm ubm -", f"ivector-extractor-init --ivector-dim={dimensions} --use-weights=false - extractor"
    )
    for _ in range(EXTRACTOR_PASSES):
        kaldi("ivector-extractor-acc-stats extractor ark:frames.ark ark,s,cs:posteriors.ark statistics")
        kaldi("ivector-extractor-est extractor statistics extractor")


def make_ivectors(kaldi: Kaldi, sets: dict[str, DataDir], options: argparse.Namespace) -> None:
    """<set>.ark for each set, the background first. The UBM is diagonal: conda-forge's Kaldi has no fgmm programs."""
    for name, data in sets.items():
        make_features(kaldi, data, options.band)
        if name == "background":
            train_ubm(kaldi, options.gaussians)
        kaldi("gmm-global-get-post --n=20 --min-post=0.025 ubm ark:frames.ark ark:posteriors.ark")
        if name == "background":
            train_extractor(kaldi, options.dimensions)
        kaldi(
            "ivector-extract extractor ark:frames.ark ark,s,cs:posteriors.ark ark:-",
            f"ivector-normalize-length ark:- ark,scp:{name}.ark,{name}.scp",
        )
    for name in ("audio", "cepstra", "vad", "frames", "subsampled", "posteriors"):
        (kaldi.folder / f"{name}.ark").unlink()


def projected(vectors: str, back_end: str) -> str:
    """An rspecifier of centred vectors of equal length, after LDA unless the back end is the plain cosine."""
    steps = [f"ivector-subtract-global-mean mean {vectors} ark:-", "ivector-normalize-length ark:- ark:-"]
    if back_end != "cosine":
        steps.insert(1, "ivector-transform lda ark:- ark:-")
    return f"'ark:{' | '.join(steps)} |'"


def train_back_ends(kaldi: Kaldi, background: DataDir, lda_dimensions: int) -> None:
    for name in ("utt2spk", "spk2utt"):
        shutil.copyfile(background.path / name, kaldi.folder / name)
    kaldi("ivector-mean ark:background.ark mean")
    settings = f"--dim={lda_dimensions} --total-covariance-factor=0.1"
    kaldi(f"ivector-compute-lda {settings} {projected('ark:background.ark', 'cosine')} ark:utt2spk lda")
    kaldi(f"ivector-compute-plda ark:spk2utt {projected('ark:background.ark', 'plda')} plda")


def cohort_of(background: DataDir, gender: str) -> list[str]:
    """Each speaker's longest side, then each one's second longest, and so on."""
    speakers: dict[str, list[str]] = {}
    for side in sorted(background.utterances, key=lambda side: -background.duration[side]):
        if background.gender[side] == gender:
            speakers.setdefault(background.speaker[side], []).append(side)
    return [side for turn in zip_longest(*speakers.values()) for side in turn if side][:COHORT_SIDES]


def raw_scores(kaldi: Kaldi, back_end: str, set_name: str, models: list[list[str]], tests: list[str]) -> Matrix:
    """(models, tests). A model is the mean of its sides' i-vectors, and a side is of the set or of the background."""
    write_lists(kaldi.folder / "models", {str(number): sides for number, sides in enumerate(models)})
    with (kaldi.folder / "pairs").open("w", encoding="utf-8") as file:
        for number in range(len(models)):
            file.write("".join([f"{number} {test}\n" for test in tests]))
    kaldi(f"cat background.ark {set_name}.ark >sides.ark")
    kaldi("ivector-mean ark:models ark:sides.ark ark:models.ark ark,t:counts")
    ends = f"{projected('ark:models.ark', back_end)} {projected('ark:sides.ark', back_end)}"
    if back_end == "plda":
        kaldi(f"ivector-plda-scoring --num-utts=ark:counts plda {ends} pairs raw")
    else:
        kaldi(f"ivector-compute-dot-products pairs {ends} raw")
    scores = np.loadtxt(kaldi.folder / "raw", usecols=2, comments=None, encoding="utf-8")
    if scores.size != len(models) * len(tests):
        raise InputError(f"Kaldi found no speech in a side of {set_name} or of the cohort; see {kaldi.folder / 'log'}")
    return scores.reshape(len(models), len(tests))


def normalised(scores: Matrix, cohort_speakers: list[str]) -> dict[str, Matrix]:
    """{norm: (models, tests)}, from scores whose last rows and last columns are the cohort's sides."""
    size = len(cohort_speakers)
    trials, by_model, by_test = scores[:-size, :-size], scores[:-size, -size:], scores[-size:, :-size]
    among_cohort = np.where(np.equal.outer(cohort_speakers, cohort_speakers), np.nan, scores[-size:, -size:])

    def z_norm(values: Matrix, impostors: Matrix) -> Matrix:
        return (values - np.nanmean(impostors, 1, keepdims=True)) / np.nanstd(impostors, 1, keepdims=True)

    def t_norm(values: Matrix, cohort: Matrix) -> Matrix:
        return z_norm(values.T, cohort.T).T

    top_by_model, top_by_test = np.sort(by_model, 1)[:, -COHORT_TOP:], np.sort(by_test, 0)[-COHORT_TOP:]
    return {
        "none": trials,
        "t": t_norm(trials, by_test),
        "zt": t_norm(z_norm(trials, by_model), z_norm(by_test, among_cohort)),
        "s": (z_norm(trials, by_model) + t_norm(trials, by_test)) / 2,
        "as": (z_norm(trials, top_by_model) + t_norm(trials, top_by_test)) / 2,
    }


def score_set(kaldi: Kaldi, back_end: str, data: DataDir, background: DataDir) -> Iterator[tuple[str, str, Vector]]:
    """(norm, condition, the scores in the order of its trials). A trial's cohort is of its model's gender."""
    lists = [(data.enrolment_kind(condition), *data.trials(condition)[:2]) for condition in data.conditions]
    trials = [((kind, model), test) for kind, *ends in lists for model, test in zip(*ends, strict=True)]
    sides = {(kind, model): own for kind, models in data.enrolments.items() for model, own in models.items()}
    genders = np.array([data.gender[sides[model][0]] for model, _ in trials])
    scores = {norm: np.empty(len(trials)) for norm in NORMS}
    for gender in np.unique(genders):
        chosen, cohort = np.flatnonzero(genders == gender), cohort_of(background, gender)
        rows, columns = (_numbered(trials[index][end] for index in chosen) for end in (0, 1))
        models = [*(sides[model] for model in rows), *([side] for side in cohort)]
        raw = raw_scores(kaldi, back_end, data.name, models, [*columns, *cohort])
        cells = [rows[trials[index][0]] for index in chosen], [columns[trials[index][1]] for index in chosen]
        for norm, matrix in normalised(raw, [background.speaker[side] for side in cohort]).items():
            scores[norm][chosen] = matrix[cells]
    ends = np.cumsum([len(tests) for *_, tests in lists])[:-1]
    for norm in NORMS:
        for condition, values in zip(data.conditions, np.split(scores[norm], ends), strict=True):
            yield norm, condition, values


def _numbered(items: Iterable) -> dict:
    return {item: number for number, item in enumerate(dict.fromkeys(items))}


def score_sets(kaldi: Kaldi, back_end: str, sets: dict[str, DataDir], figures: Figures) -> None:
    for name in SCORED_SETS:
        trials = {condition: sets[name].trials(condition) for condition in sets[name].conditions}
        for norm, condition, scores in score_set(kaldi, back_end, sets[name], sets["background"]):
            (models, tests, labels), variant = trials[condition], f"{back_end}_{norm}"
            write_scores(kaldi.folder / "scores" / variant / name / condition, models, tests, scores)
            known = scores[labels >= 0], labels[labels >= 0] == 1
            figures[variant, name, condition] = eer(*known), min_dcf(*known)


def summary(figures: Figures, sets: dict[str, DataDir]) -> str:
    def cell(figure: Iterable[float]) -> str:
        return "{:.2f} / {:.3f}".format(*figure)

    on_dev = {
        variant: np.mean([figures[variant, "dev", condition] for condition in sets["dev"].conditions], axis=0)
        for variant in map("_".join, product(BACK_ENDS, NORMS))
    }
    best = min(on_dev, key=lambda variant: on_dev[variant][1])
    shown = list(dict.fromkeys([best, "plda_none"]))
    grid = [[back_end, *(cell(on_dev[f"{back_end}_{norm}"]) for norm in NORMS)] for back_end in BACK_ENDS]
    rows = [[c, *(cell(figures[variant, "eval", c]) for variant in shown)] for c in sets["eval"].conditions]
    return (
        f"EER % / minDCF on dev, as the mean of its conditions\n\n{table(['Back end', *NORMS], grid)}\n"
        f"On eval. {best} is the best on dev\n\n{table(['Condition', *shown], rows)}"
    )


def main() -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA", help="WORK/data, as stage 0 wrote it")
    parser.add_argument("out", type=Path, metavar="OUT", help="a new folder")
    parser.add_argument("--gaussians", type=positive_integer, default=128)
    parser.add_argument("--dimensions", type=positive_integer, default=150, help="of an i-vector")
    parser.add_argument("--lda", type=positive_integer, default=90, help="dimensions that LDA keeps")
    parser.add_argument("--band", type=positive_integer, nargs=2, default=[20, 3700], metavar="HERTZ")
    options = parser.parse()
    sets = {name: DataDir(options.data / name) for name in ("background", *SCORED_SETS)}
    if not all(data.has("utt2dur") for data in sets.values()):
        raise InputError(f"{options.data} is not the data folder of a run; make one with ./run.sh --stop-stage 0")
    if shared := set(sets["background"].utterances) & {side for name in SCORED_SETS for side in sets[name].utterances}:
        raise InputError(f"the id '{min(shared)}' names a side of the background and one of dev or eval")
    if options.out.exists() and any(options.out.iterdir()):
        raise InputError(f"{options.out} is not empty; name a new folder")
    kaldi, figures = Kaldi(options.out), Figures()
    options.out.mkdir(parents=True, exist_ok=True)

    costs = {"features, UBM and i-vectors": timed(lambda: make_ivectors(kaldi, sets, options))}
    costs["LDA and PLDA"] = timed(lambda: train_back_ends(kaldi, sets["background"], options.lda))
    for back_end in BACK_ENDS:
        costs[f"{back_end} scores, with every norm"] = timed(partial(score_sets, kaldi, back_end, sets, figures))
    print(summary(figures, sets))
    print(table(["Step", "CPU s"], [[step, f"{cost.cpu:.0f}"] for step, cost in costs.items()]), machine(), sep="\n")


if __name__ == "__main__":
    run_program(main)
