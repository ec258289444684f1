#!/usr/bin/env python3
"""Time `srefuse fuse` on large generated files, in new processes. Score files are in another order than the key."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import kaldiio
import numpy as np
import pyarrow as pa
import pyarrow.csv

from srefuse.errors import InputError, run_program
from srefuse.files.scores import write_scores
from srefuse.fusion import combiner_class, methods
from srefuse.options import Parser, positive_integer

MODELS = 2000
SREFUSE = [sys.executable, "-m", "srefuse"]


def generate(folder: Path, trials: int, systems: int) -> None:
    """Writes key, system0..., and posteriors and embeddings that carry nothing."""
    random = np.random.default_rng(0)
    tests = -(-trials // MODELS)
    model, test = np.divmod(np.arange(trials, dtype=np.int32), tests)
    is_target = model % 40 == test % 40
    model_names, test_names = [f"spk{n:05}-1side" for n in range(MODELS)], [f"call{n:07}-a" for n in range(tests)]
    ids = [pa.DictionaryArray.from_arrays(model, model_names), pa.DictionaryArray.from_arrays(test, test_names)]
    labels = pa.DictionaryArray.from_arrays(is_target.astype(np.int8), ["nontarget", "target"])
    style = pyarrow.csv.WriteOptions(include_header=False, delimiter=" ", quoting_style="none")
    pyarrow.csv.write_csv(pa.table([*ids, labels], names=["model", "test", "label"]), folder / "key", style)
    shared_noise, order = random.normal(size=trials), random.permutation(trials)
    for system in range(systems):
        scores = shared_noise + random.normal(size=trials) + 4 * 0.9**system * is_target
        write_scores(folder / f"system{system}", ids[0].take(order), ids[1].take(order), scores[order].round(6))
    posteriors = {name: random.dirichlet([0.3, 0.3]).astype(np.float32) for name in model_names + test_names}
    kaldiio.save_ark(str(folder / "sides.ark"), posteriors)
    kaldiio.save_ark(str(folder / "raw.ark"), {name: random.normal(size=192).astype("f") for name in posteriors})


def measure(title: str, folder: Path, *commands: list[str]) -> None:
    start, cpu_seconds, peak = time.perf_counter(), 0.0, 0
    for command in commands:
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        if process.returncode:
            raise InputError(f"{title} failed")
        cpu_seconds, peak = cpu_seconds + usage.ru_utime + usage.ru_stime, max(peak, usage.ru_maxrss)
    print(f"{title:<40}{time.perf_counter() - start:8.1f}{cpu_seconds:8.1f}{peak / 1024:8.0f}", flush=True)


def generated(folder: Path, trials: int, systems: int) -> None:
    """In a child, as a process hands its own peak memory down to those that it starts."""
    if (child := os.fork()) == 0:
        generate(folder, trials, systems)
        os._exit(0)
    os.waitpid(child, 0)


def main() -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("--trials", type=positive_integer, default=1_000_000)
    parser.add_argument("--systems", type=positive_integer, default=15)
    parser.add_argument("--methods", default=",".join(methods()))
    parser.add_argument("--raw", action="store_true", help="give embeddings, not posteriors, as side information")
    options = parser.parse()
    print(f"{'':<40}{'wall s':>8}{'CPU s':>8}{'MB':>8}", flush=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        generated(folder, options.trials, options.systems)
        for method in options.methods.split(","):
            inputs = ["--side-info", "raw.ark" if options.raw else "sides.ark"] * combiner_class(method).uses_classes
            inputs += [f"system{number}" for number in range(options.systems)]
            train = [*SREFUSE, "fuse", "train", "--method", method, "--trials", "key", "--out", "model", *inputs]
            apply = [*SREFUSE, "fuse", "apply", "model", "--out", "fused", "--force", *inputs]
            measure(f"fuse train and apply, {method}", folder, train, apply)


if __name__ == "__main__":
    run_program(main)
