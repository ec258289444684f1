#!/usr/bin/env python3
"""Time each piece of work beside its peer, check that the two agree, and print the tables for the docs.

Kaldi's programs come from KALDI_BIN or PATH. The item `recipe` runs whole recipes beside kaldi_baseline.py, with
all of its variants. The item `rerun` uses the default recipe's work folder in --scratch, and
makes it if need be. The exit status is 1 if any pair disagrees.
"""

import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from measure import CORES, RECIPE, Cost, background_of, call, machine, scratch_folder, table, timed
from speed_items import ITEMS, Bench, Item

from srefuse.engine.tasks import use_one_thread
from srefuse.errors import InputError, run_program
from srefuse.options import Parser

ITEM_HEADER = [
    "Work",
    "Peer",
    "One thread, CPU s: ours / peer",
    f"{CORES} cores, s: ours / peer",
    "Target",
    "Agreement",
]
RECIPE_HEADER = ["Run", "CPU s", f"{CORES} cores, s", "CPU time / peer's", "Target"]
FUSION_CHANGE = "fusion.primary.nonnegative=false"
REPEAT_SECONDS = 3


def best_of(action: Callable[[int], object], jobs: int) -> tuple[float, object]:
    """The least CPU time with one job, or wall time with several, of up to five short runs; and the result."""
    costs: list[Cost] = []
    results = []
    while len(costs) < 5 and sum(cost.cpu for cost in costs) < REPEAT_SECONDS:
        costs.append(timed(lambda: results.append(action(jobs))))
    return max(min(cost.cpu if jobs == 1 else cost.wall for cost in costs), 0.01), results[-1]


def measure_item(item: Item) -> tuple[bool, list[str]]:
    cells, verdicts = [], []
    for jobs in (1, CORES):
        (peer_seconds, theirs), (seconds, ours) = best_of(item.run_peer, jobs), best_of(item.run_ours, jobs)
        cells.append(f"{seconds:.2f} / {peer_seconds:.2f} = **{peer_seconds / seconds:.1f}x**")
        verdicts.append(item.check(ours, theirs))
    agrees, evidence = min(verdicts)
    return agrees, [item.work, item.peer, *cells, f"{item.target}x", evidence if agrees else f"**No**: {evidence}"]


def run_recipe(corpus: str, work: Path, *options: str) -> Cost:
    return timed(lambda: call(RECIPE / "run.sh", "--corpus", corpus, "--work", work, *options))


def trial_counts(system: Path) -> dict[Path, int]:
    return {path.relative_to(system): path.read_bytes().count(b"\n") for path in system.glob("*/[!.]*")}


def recipe_rows(corpus: str, folder: Path) -> list[list[str]]:
    if used := [name for name in ("peer", "default", "fast") if (folder / name).exists()]:
        raise InputError(f"{folder / used[0]} exists, so its run would not be a whole one: give another --scratch")
    data = background_of(corpus, folder / "data").path.parent
    theirs = timed(lambda: call(sys.executable, Path(__file__).with_name("kaldi_baseline.py"), data, folder / "peer"))
    rows = [["Kaldi's baseline", f"{theirs.cpu:.0f}", f"{theirs.wall:.0f}", "1", ""]]
    for name, options, target in [
        ("default", [], "at most 2"),
        ("fast", ["--config", "fast"], "at most 0.5"),
    ]:
        cpu, wall = run_recipe(corpus, folder / name, *options)
        lists = trial_counts(folder / name / "exp" / "scores" / "primary")
        if not lists or lists not in map(trial_counts, folder.glob("peer/scores/*")):
            raise InputError(f"the peer and the {name} recipe did not score the same trial lists")
        rows.append([f"the {name} recipe", f"{cpu:.0f}", f"{wall:.0f}", f"{cpu / theirs.cpu:.2f}", target])
        print(rows[-1], file=sys.stderr)
    return rows


def rerun_rows(corpus: str, work: Path) -> list[list[str]]:
    run_recipe(corpus, work)
    costs = {
        ("a rerun with nothing changed", "5 s"): run_recipe(corpus, work),
        ("`--plan`, with nothing changed", ""): run_recipe(corpus, work, "--plan"),
        (f"`--set {FUSION_CHANGE}`, to a new report", "30 s"): run_recipe(corpus, work, "--set", FUSION_CHANGE),
    }
    run_recipe(corpus, work)  # so that the folder holds the default's results again
    return [[name, f"{cpu:.1f}", f"{wall:.1f}", "", target] for (name, target), (cpu, wall) in costs.items()]


def main() -> int:
    parser = Parser(description=__doc__)
    add = parser.add_argument
    add("--corpus", default="demo", help="as in run.sh (%(default)s)")
    add("--hours", type=float, default=2.0, help="of its background for the items, repeated if need be (%(default)s)")
    add(
        "--only",
        action="append",
        choices=[*ITEMS, "recipe", "rerun"],
        help="may be repeated; the last two run only if named",
    )
    add("--scratch", type=Path, metavar="DIR", help="keep the work folders here")
    add("--out", type=Path, metavar="FILE", help="write the tables here too")
    options = parser.parse()
    names = options.only or list(ITEMS)
    os.environ["PATH"] = os.pathsep.join(filter(None, [os.environ["PATH"], os.environ.get("KALDI_BIN")]))
    if set(names) - {"gmm", "svm", "svm_kernel", "rerun"} and not shutil.which("copy-feats"):
        raise InputError("Kaldi's programs are not on PATH or in KALDI_BIN")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or every step would compile the library again
    use_one_thread()

    measured, runs = [], []
    with scratch_folder(options.scratch) as folder:
        with scratch_folder(None) as files:
            bench = Bench(options.corpus, options.hours, files)
            for name in filter(ITEMS.__contains__, names):
                measured.append(measure_item(ITEMS[name](bench)))
                print(measured[-1][1], file=sys.stderr)
        runs += recipe_rows(options.corpus, folder) if "recipe" in names else []
        runs += rerun_rows(options.corpus, folder / "default") if "rerun" in names else []
    parts = [f"{machine()} Corpus: {Path(options.corpus).name}.\n"]
    parts += [f"On {options.hours:g} h of audio:\n", table(ITEM_HEADER, [row for _, row in measured])] * bool(measured)
    parts += [table(RECIPE_HEADER, runs)] * bool(runs)
    print(text := "\n".join(parts))
    if options.out:
        options.out.write_text(text, encoding="utf-8")
    return int(not all(agrees for agrees, _ in measured))


if __name__ == "__main__":
    run_program(main)
