"""The pieces of work that speed.py times. Each has our way, the peer's way, and a check that they agree.

Both ways use the cores as the recipe does: one single-threaded job for each share of the data.
"""

import itertools
import multiprocessing
import re
import shlex
from collections.abc import Callable, Sequence
from functools import cache, cached_property, reduce
from operator import add
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import sklearn
import soundfile
from measure import CORES, RECIPE, background_of, call
from sklearn.mixture import GaussianMixture
from sklearn.svm import SVC

from srefuse.arrays import RATE, Array, Matrix
from srefuse.backends._subsystem import Subsystem
from srefuse.backends.base import Enrolment
from srefuse.engine.config import load_config
from srefuse.engine.plan import make_plan
from srefuse.files.archive import read_ark, write_entry
from srefuse.files.audio import read_audio, read_audio_file
from srefuse.kinds._gmm_training import start_gmm, store_gmms
from srefuse.numerics.gmm import Gmm, Statistics, train_gmm
from srefuse.numerics.polynomial import cubic_mean
from srefuse.numerics.svm import train_svm
from srefuse.stages.extraction import build_extractors
from srefuse.stages.sides import ComputedSide

MODELS = COHORT = 100
KALDI_MFCC = (
    "--sample-frequency=8000 --num-mel-bins=27 --low-freq=100 --high-freq=3800 --window-type=hamming --dither=0 "
    "--cepstral-lifter=0 --remove-dc-offset=false"
)
_work: list[Callable[[int], Any]] = []


class Item(NamedTuple):
    work: str
    peer: str
    target: float
    run_ours: Callable[[int], object]  # given the number of jobs
    run_peer: Callable[[int], object]
    check: Callable[[Any, Any], tuple[bool, str]]  # given what each returned


def in_jobs(jobs: int, function: Callable[[int], Any], count: int = CORES) -> list[Any]:
    """function(0) to function(count - 1). Forked workers inherit the function and all that it refers to."""
    if jobs == 1:
        return list(map(function, range(count)))
    _work[:] = [function]
    with multiprocessing.get_context("fork").Pool(jobs) as pool:
        return pool.map(_do, range(count))


def _do(index: int) -> Any:
    return _work[0](index)


def share(items: Sequence[Any], job: int) -> Sequence[Any]:
    return items[len(items) * job // CORES : len(items) * (job + 1) // CORES]


def joined(parts: list[list[Any]]) -> list[Any]:
    return list(itertools.chain.from_iterable(parts))


class Audio(NamedTuple):
    path: Path

    def samples(self) -> Array:
        return read_audio_file(self.path)


class Bench:
    """So many hours of a corpus's background as PCM WAV, in one share for each core."""

    def __init__(self, corpus: str, hours: float, folder: Path) -> None:
        self.corpus, self.hours, self.folder = corpus, hours, folder
        features = {"mfcc13": {"kind": "mfcc", "c0": True}, "sounds": {"detect": False}}  # energy alone, as in Kaldi
        changes = {"features": features, "side_information": ["mfcc13", "pitch"]}
        config = load_config(RECIPE, [changes | {"combiners": []}], "gmm_mfcc,svm_mfcc")
        self.plan = make_plan(config, config)

    @cached_property
    def recordings(self) -> list[Path]:
        sources, paths, seconds = background_of(self.corpus, self.folder / "source").source, [], 0.0
        for source in itertools.cycle(sources.values()):
            if seconds >= self.hours * 3600:
                break
            paths.append(self.folder / f"{len(paths):06}.wav")
            soundfile.write(paths[-1], samples := read_audio(source), RATE, "PCM_16")
            seconds += len(samples) / RATE
        for job in range(CORES):
            (self.folder / f"wav.{job}").write_text("".join(f"{p.stem} {p.name}\n" for p in share(paths, job)))
        return paths

    @cached_property
    def frames(self) -> list[Matrix]:
        """Each recording's MFCC of speech. They are also in the files mfcc.<job>."""
        self.extract("mfcc")(CORES)
        return [frames for frames in self.read("mfcc") if len(frames)]

    def extract(self, stream: str) -> Callable[[int], object]:
        extractors = build_extractors([self.plan[name] for name in {"sounds", "vad", stream}], {})
        recordings = self.recordings
        ComputedSide(Audio(recordings[0]), extractors)[stream]  # loads compiled code, as a job does once

        def run(job: int) -> None:
            with (self.folder / f"{stream}.{job}").open("wb") as file:
                for path in share(recordings, job):
                    write_entry(file, path.stem, ComputedSide(Audio(path), extractors)[stream])

        return lambda jobs: in_jobs(jobs, run)

    def read(self, name: str) -> list[Array]:
        return [array for job in range(CORES) for _, _, array in read_ark(self.folder / f"{name}.{job}")]

    def shell(self, script: str) -> None:
        call("bash", "-e", "-o", "pipefail", "-c", f"cd {shlex.quote(str(self.folder))}\n{script}")

    def shell_jobs(self, script: str, jobs: int) -> None:
        in_jobs(jobs, lambda job: self.shell(script.replace("JOB", str(job))))

    def statistics(self, gmm: Gmm, jobs: int) -> Statistics:
        def run(job: int) -> Statistics:
            arrays = (frames for _, _, frames in read_ark(self.folder / f"mfcc.{job}") if len(frames))
            return reduce(add, map(gmm.statistics, arrays))

        return reduce(add, in_jobs(jobs, run))

    def kaldi_em(self, source: str, target: str, jobs: int, option: str = "") -> None:
        self.shell_jobs(f"gmm-global-acc-stats {option} {source} ark:mfcc.JOB acc.JOB", jobs)
        self.shell(
            f"gmm-global-sum-accs - acc.* | gmm-global-est --remove-low-count-gaussians=false {source} - {target}"
        )

    def write_kaldi_gmm(self, name: str, gmm: Gmm) -> None:
        parts = {"WEIGHTS": gmm.weights, "MEANS_INVVARS": gmm.means / gmm.variances, "INV_VARS": 1 / gmm.variances}
        rows = {tag: "\n".join(" ".join(map(str, row)) for row in np.atleast_2d(part)) for tag, part in parts.items()}
        text = "".join(f"<{tag}> [ {values} ]\n" for tag, values in rows.items())
        (self.folder / "text").write_text(f"<DiagGMM>\n{text}</DiagGMM>\n")
        self.shell(f"gmm-global-copy text {name}")

    def read_kaldi_gmm(self, name: str) -> Gmm:
        self.shell(f"gmm-global-copy --binary=false {name} text")
        parts = re.findall(r"\[(.*?)\]", (self.folder / "text").read_text(), re.DOTALL)
        _, weights, scaled, precisions = (np.array(part.split(), float) for part in parts)
        return Gmm(weights, (scaled / precisions).reshape(len(weights), -1), 1 / precisions.reshape(len(weights), -1))


def mfcc(bench: Bench) -> Item:
    def finish(vad: str) -> str:
        return f"""
            add-deltas ark:raw.JOB ark:- | select-voiced-frames ark:- ark,s,cs:{vad}.JOB ark:voiced.JOB
            compute-cmvn-stats ark:voiced.JOB ark:- |
                apply-cmvn --norm-vars=true ark,s,cs:- ark:voiced.JOB ark:kaldi.JOB
        """

    def check(*_: object) -> tuple[bool, str]:
        """The two detectors differ, so Kaldi's cepstra go through ours. Its first column is energy, and ours is c0."""
        bench.extract("vad")(CORES)
        bench.shell_jobs(finish("vad"), CORES)
        ours, theirs = (np.concatenate([a for a in bench.read(name) if len(a)]) for name in ("mfcc13", "kaldi"))
        worst = np.delete(np.mean(ours * theirs, axis=0, dtype=float), [0, 13, 26]).min()
        return worst > 0.98, f"each column correlates at {worst:.4f} or more"

    start = f"compute-mfcc-feats {KALDI_MFCC} scp:wav.JOB ark:raw.JOB\ncompute-vad ark:raw.JOB ark:energy.JOB"
    work = "MFCC from WAV, with deltas, VAD and normalisation"
    return Item(
        work, "Kaldi", 3, bench.extract("mfcc13"), lambda n: bench.shell_jobs(start + finish("energy"), n), check
    )


def pitch(bench: Bench) -> Item:
    def check(*_: object) -> tuple[bool, str]:
        ratios = []
        for ours, theirs in zip(bench.read("pitch"), bench.read("kaldi"), strict=True):
            ours, theirs = ours[: len(theirs)], theirs[: len(ours)]
            voiced = (ours[:, 1] > 0) & (theirs[:, 0] > 0.7)
            ratios.append(np.exp(ours[voiced, 0]) / theirs[voiced, 1])
        close = np.mean(np.abs(np.concatenate(ratios) - 1) < 0.2)
        return close > 0.85, f"{close:.1%} of the frames that both find voiced are within 20%"

    script = "compute-kaldi-pitch-feats --sample-frequency=8000 --min-f0=55 --max-f0=450 scp:wav.JOB ark:kaldi.JOB"
    return Item("pitch", "Kaldi", 3, bench.extract("pitch"), lambda jobs: bench.shell_jobs(script, jobs), check)


def em_pass(bench: Bench, components: int) -> Item:
    start = train_gmm(np.concatenate(bench.frames), components, 0)
    bench.write_kaldi_gmm("start", start)

    def check(statistics: Statistics, _: object) -> tuple[bool, str]:
        moved = np.abs(start.reestimated(statistics, 1e-3).means - bench.read_kaldi_gmm("next").means)
        worst = moved[statistics.counts > 11].max()  # Kaldi leaves a component with under 10 frames as it was
        return worst < 0.01, f"means differ by {worst:.0e} at most"

    def ours(jobs: int) -> Statistics:
        start.reestimated(statistics := bench.statistics(start, jobs), 1e-3)
        return statistics

    work = f"one exact EM pass, {components:,} components"
    return Item(work, "Kaldi", 6, ours, lambda jobs: bench.kaldi_em("start", "next", jobs), check)


def ubm(bench: Bench, components: int = 2048) -> Item:
    """Kaldi's way is that of sid/train_diag_ubm.sh, with a shorter start. Ours goes on until it is as likely."""
    count = sum(map(len, bench.frames))
    components = min(components, 1 << (count // 100).bit_length() - 1)
    goal = []

    def peer(jobs: int) -> None:
        bench.shell(
            f"gmm-global-init-from-feats --num-threads={jobs} --num-gauss={components} --num-gauss-init="
            f"{components // 2} --num-iters=10 --num-frames={100 * components} 'ark:cat mfcc.* |' ubm0"
        )
        bench.shell_jobs("gmm-gselect --n=30 ubm0 ark:mfcc.JOB ark:best.JOB", jobs)
        for index in range(4):
            bench.kaldi_em(f"ubm{index}", f"ubm{index + 1}", jobs, "--gselect=ark,s,cs:best.JOB")

    def ours(jobs: int) -> tuple[Gmm, int]:
        start = start_gmm([{"mfcc": frames} for frames in bench.read("mfcc")], "mfcc", components)
        gmm = Gmm.from_model(start)
        for passes in range(30):
            statistics = bench.statistics(gmm, jobs)
            if statistics.log_likelihood / count >= goal[0]:
                return gmm, passes
            gmm = gmm.reestimated(statistics, start["floor"])
        return gmm, 30

    def likelihood(gmm: Gmm) -> float:
        return float(bench.statistics(gmm, CORES).log_likelihood / count)

    def check(result: tuple[Gmm, int], _: object) -> tuple[bool, str]:
        mine, theirs = likelihood(result[0]), likelihood(bench.read_kaldi_gmm("ubm4"))
        return mine >= theirs - 0.01, f"log likelihood {mine:.3f} after {result[1]} passes, against {theirs:.3f}"

    peer(CORES)
    goal.append(likelihood(bench.read_kaldi_gmm("ubm4")))
    return Item(f"a whole UBM of {components:,} components, to equal likelihood", "Kaldi", 3, ours, peer, check)


def gmm_scoring(bench: Bench) -> Item:
    background, backend = train_gmm(np.concatenate(bench.frames), 256, 1), bench.plan["gmm_mfcc"].build()
    system = Subsystem(backend, {}, {"ubm_mfcc": store_gmms({"u": background})}, [])
    tests, others = bench.frames[::4], [frames for index, frames in enumerate(bench.frames) if index % 4]
    sides = list(itertools.islice(itertools.cycle(others), MODELS + COHORT))

    def ours(jobs: int) -> Matrix:
        enrolments = [Enrolment([{"mfcc": frames}], "u") for frames in sides]
        models = joined(in_jobs(jobs, lambda job: system.enroll(share(enrolments, job), [])))
        groups, stored = [(models[:MODELS], models[MODELS:])], [{"mfcc": frames} for frames in tests]
        return np.hstack(in_jobs(jobs, lambda job: system.score(groups, share(stored, job), "u", "")[0]))

    def mixture(means: Matrix) -> GaussianMixture:
        model = GaussianMixture(len(means), covariance_type="diag")
        model.weights_, model.means_ = background.weights.astype("f4"), means.astype("f4")
        model.precisions_cholesky_ = 1 / background.deviations
        return model

    def peer(jobs: int) -> Matrix:
        def means_of(model: GaussianMixture) -> Array:
            return np.array([model.score_samples(frames).mean() for frames in tests])

        def score(index: int) -> Array:
            posteriors = mixture(background.means).predict_proba(sides[index])
            sums = posteriors.T @ sides[index] + backend.relevance * background.means
            return means_of(mixture(sums / (posteriors.sum(axis=0)[:, None] + backend.relevance)))

        with sklearn.config_context(assume_finite=True):
            raw = np.array(in_jobs(jobs, score, len(sides))) - means_of(mixture(background.means))
        return (raw[:MODELS] - raw[MODELS:].mean(axis=0)) / raw[MODELS:].std(axis=0)

    def check(mine: Matrix, theirs: Matrix) -> tuple[bool, str]:
        correlation = np.corrcoef(mine.ravel(), theirs.ravel())[0, 1]
        return correlation > 0.99, f"top-5 scores correlate with exact ones at {correlation:.4f}"

    work = f"GMM enrolment and T-normed scores: {MODELS} models, {COHORT} in the cohort, {len(tests)} tests"
    return Item(work, "scikit-learn, model by model", 50, ours, peer, check)


@cache
def glds_vectors(bench: Bench) -> tuple[Matrix, Matrix, Matrix]:
    """The speakers', the background's, and the background's kernel matrix."""
    size, frames = min(round(4000 * bench.hours), 8000), np.concatenate(bench.frames)
    split = len(frames) * 4 // 5  # the background's stretches overlap each other, but none of the speakers'
    starts = np.append(np.linspace(split, len(frames) - 300, MODELS), np.linspace(0, split - 300, size)).astype(int)
    vectors = np.array(in_jobs(CORES, lambda index: cubic_mean(frames[starts[index] :][:300]), len(starts)))
    vectors = (vectors - vectors.mean(axis=0)) / np.sqrt(cubic_mean(frames[::10] ** 2))
    return vectors[:MODELS], vectors[MODELS:], vectors[MODELS:] @ vectors[MODELS:].T


def svm(bench: Bench, from_vectors: bool) -> Item:
    """Both are handed the background's kernel matrix.

    `from_vectors`, they compute each speaker's row of it and end with one vector a model. Otherwise they are handed
    those rows too, and end with the dual coefficients.
    """
    speakers, background, gram = glds_vectors(bench)
    size, backend, rows = len(gram), bench.plan["svm_mfcc"].build(), speakers @ background.T
    backend = msgspec.structs.replace(backend, transforms=[])
    cost = backend.cost / gram.diagonal().mean()
    model = {"background": background, "gram": gram, "cost": cost, "dimension": speakers.shape[1]}
    scorer = backend.scorer(model | {"speakers": np.arange(size).astype(str)}, {})
    enrolments = [Enrolment([{backend.vectors: vector}], "u") for vector in speakers]
    scorer.enroll(enrolments[:1])  # loads compiled code
    kernel, labels = np.pad(gram.astype(float), (0, 1)), np.arange(size + 1) == size

    def fit(job: int) -> list[Array]:
        models, own = [], share(speakers, job)
        for vector, cross in zip(own, own @ background.T if from_vectors else share(rows, job), strict=True):
            kernel[-1] = kernel[:, -1] = np.append(cross, vector @ vector)
            with sklearn.config_context(assume_finite=True):
                machine = SVC(C=cost, kernel="precomputed", class_weight={1: backend.target_weight}).fit(kernel, labels)
            dual, supports = machine.dual_coef_[0].astype("f4"), machine.support_[:-1]
            models.append(
                dual[:-1] @ background[supports] + dual[-1] * vector
                if from_vectors
                else np.bincount(supports, dual[:-1], size)
            )
        return models

    def enroll(job: int) -> list[Array]:
        if from_vectors:
            return scorer.enroll(share(enrolments, job))
        costs, pairs = (cost, cost * backend.target_weight), zip(share(speakers, job), share(rows, job), strict=True)
        return [train_svm(gram, row[None], (own @ own).reshape(1, 1), ~labels[:-1], *costs)[0] for own, row in pairs]

    def check(mine: list[Array], theirs: list[Array]) -> tuple[bool, str]:
        ours, peers = np.array(mine)[:, :-1], np.array(theirs, np.float32)
        ours, peers = (ours, peers) if from_vectors else (ours @ background, peers @ background)
        worst = (np.linalg.norm(ours - peers, axis=1) / np.linalg.norm(peers, axis=1)).max()
        return worst < 0.02, f"weights differ by {worst:.2%} at most"

    work = f"{MODELS} SVMs against {size:,} x {speakers.shape[1]:,} background vectors"
    work += ", from vectors to weights" if from_vectors else ", on a precomputed kernel"
    runs = (lambda jobs, run=run: joined(in_jobs(jobs, run)) for run in (enroll, fit))
    return Item(work, "scikit-learn's SVC, model by model", 5, *runs, check)


ITEMS: dict[str, Callable[[Bench], Item]] = {
    "mfcc": mfcc,
    "em256": lambda bench: em_pass(bench, 256),
    "em2048": lambda bench: em_pass(bench, 2048),
    "ubm": ubm,
    "pitch": pitch,
    "gmm": gmm_scoring,
    "svm": lambda bench: svm(bench, from_vectors=True),
    "svm_kernel": lambda bench: svm(bench, from_vectors=False),
}
