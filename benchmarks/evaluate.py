#!/usr/bin/env python3
"""Time `srefuse evaluate` beside llreval, on generated files and on arrays in memory.

llreval reads no files, so a Python dictionary joins them for it. Score files are in another order than the key. Both
sides give EER, minimum and actual DCF, Cllr and minCllr, and the benchmark fails if they disagree.
"""

import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from srefuse.arrays import Mask, Vector
from srefuse.errors import InputError, run_program
from srefuse.numerics.metrics import NIST_COSTS, evaluate
from srefuse.options import Parser, positive_integer

MODELS = 2000
COMPARED = ("min_dcf", "act_dcf", "cllr", "min_cllr")  # llreval's EER is the convex hull's, and a little lower
PEER_FIGURES = f"""
import numpy as np
from llreval import bayes_error_rate, cllr, pav_rocch

def figures(scores, labels):
    prior, odds = {NIST_COSTS.effective_prior}, np.array([{-NIST_COSTS.threshold}])
    pav = pav_rocch.PAV(scores, labels)
    hull = pav_rocch.ROCCH(pav)
    hull.EER()
    least, actual = hull.Bayes_error_rate(odds)[0], bayes_error_rate.fast_Bayes_error_rate(scores, labels, odds)[0]
    return [least / prior, actual / prior, cllr.cllr(scores[labels == 1], scores[labels == 0]), cllr.min_cllr(pav)]
"""
PEER_PROGRAM = f"""{PEER_FIGURES}
import json
scores = {{(m, t): float(s) for m, t, s in map(str.split, open("scores"))}}
joined = np.array([(scores[m, t], label == "target") for m, t, label in map(str.split, open("key"))])
print(json.dumps([dict(zip({COMPARED}, figures(joined[:, 0], joined[:, 1].astype(int))))]))
"""


def generated(count: int) -> tuple[Vector, Vector, Vector, Mask]:
    """The models' and the tests' numbers, the scores, and which trials are targets."""
    models, tests = np.divmod(np.arange(count, dtype=np.int32), -(-count // MODELS))
    is_target = models % 40 == tests % 40
    return models, tests, (np.random.default_rng(0).normal(-4, 2.8, count) + 8 * is_target).round(6), is_target


def write_files(folder: Path, count: int) -> None:
    import pyarrow as pa
    import pyarrow.csv

    models, tests, scores, is_target = generated(count)
    columns = {
        "model": pa.DictionaryArray.from_arrays(models, [f"spk{n:05}-1side" for n in range(MODELS)]),
        "test": pa.DictionaryArray.from_arrays(tests, [f"call{n:07}-a" for n in range(tests.max() + 1)]),
    }
    style = pyarrow.csv.WriteOptions(include_header=False, delimiter=" ", quoting_style="none")
    labels = pa.DictionaryArray.from_arrays(is_target.astype(np.int8), ["nontarget", "target"])
    pyarrow.csv.write_csv(pa.table(columns | {"label": labels}), folder / "key", style)
    shuffled = pa.table(columns | {"score": scores}).take(np.random.default_rng(1).permutation(count))
    pyarrow.csv.write_csv(shuffled, folder / "scores", style)


def as_process(folder: Path, *arguments: str) -> tuple[float, float, list[float]]:
    """CPU seconds, peak megabytes, and the figures."""
    process = subprocess.Popen([sys.executable, *arguments], cwd=folder, stdout=subprocess.PIPE)
    with process.stdout as pipe:
        output = pipe.read()
    _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        raise InputError("a timed program failed; is llreval installed?")
    megabytes = usage.ru_maxrss / (1024**2 if sys.platform == "darwin" else 1024)
    return usage.ru_utime + usage.ru_stime, megabytes, [json.loads(output)[0][name] for name in COMPARED]


def in_memory(action: Callable[[], Sequence[float]]) -> tuple[float, float, list[float]]:
    start, figures = time.process_time(), action()
    return time.process_time() - start, np.nan, list(figures)


def compare(title: str, repeats: int, *sides: Callable[[], tuple[float, float, list[float]]]) -> None:
    ours, peer = (min(side() for _ in range(repeats)) for side in sides)
    if not np.allclose(ours[2], peer[2], rtol=1e-6):
        raise InputError(f"{title}: srefuse gives {ours[2]}, and llreval {peer[2]}")
    memory = "-" if np.isnan(ours[1]) else f"{ours[1]:.0f}, {peer[1]:.0f}"
    print(f"| {title} | {ours[0]:.3g} | {peer[0]:.3g} | {peer[0] / ours[0]:.1f} | {memory} |", flush=True)


def on_files(count: int, repeats: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        # In a child, as a process hands its own peak memory down to those that it starts.
        writer = multiprocessing.Process(target=write_files, args=(Path(name), count))
        writer.start()
        writer.join()
        compare(
            f"{count:,} trials from files",
            repeats,
            lambda: as_process(Path(name), "-m", "srefuse", "evaluate", "--json", "--trials", "key", "scores"),
            lambda: as_process(Path(name), "-c", PEER_PROGRAM),
        )


def on_arrays(count: int, repeats: int) -> None:
    exec(PEER_FIGURES, peer := {})
    *_, scores, is_target = generated(count)
    labels = is_target.astype(int)
    compare(
        f"{count:,} trials in memory",
        repeats,
        lambda: in_memory(lambda: evaluate(scores, is_target)[-len(COMPARED) :]),
        lambda: in_memory(lambda: peer["figures"](scores, labels)),
    )


def main() -> None:
    parser = Parser(description=__doc__)
    sizes = "the lists' sizes; ten million need 4 GB for llreval (default %(default)s)"
    parser.add_argument("--trials", type=positive_integer, nargs="+", default=[40_000, 600_000, 10**7], help=sizes)
    options = parser.parse()
    print("| Job | srefuse, CPU s | llreval, CPU s | Ratio | Peak MB of each |\n|---|---|---|---|---|", flush=True)
    for measure in (on_files, on_arrays):
        for count in options.trials:
            measure(count, 3 if count < 2_000_000 else 1)


if __name__ == "__main__":
    run_program(main)
