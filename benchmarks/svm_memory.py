#!/usr/bin/env python3
"""The time and memory of an SVM subsystem's three jobs, against a background too large to keep as audio.

Its vectors are those of a finished run, such as one that scale.py kept. They repeat, each time with other noise on
their values, so the scores say nothing of accuracy.
"""

import resource
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from measure import machine, scratch_folder, table, timed

from srefuse.backends.base import Enrolment
from srefuse.engine.plan import Node
from srefuse.engine.tasks import RESULT, save_result, use_one_thread
from srefuse.errors import InputError, run_program
from srefuse.files.archive import read_offsets, write_entry, write_scp
from srefuse.options import Parser, positive_integer
from srefuse.stages.enrolment import SHARD_SIDES, StoredSubsystem, enroll_shard
from srefuse.stages.scoring import SHARD_TESTS, Part, score_shard
from srefuse.stages.sides import StoredSide
from srefuse.stages.training import train_back_end
from srefuse.stages.work import Work

SIDES_A_SPEAKER = 8


def write_sides(work: Work, stream: str, count: int, folder: Path) -> list[StoredSide]:
    originals, rng, offsets = work.data("background").utterances, np.random.default_rng(0), {}
    with (folder / f"{stream}.ark").open("wb") as file:
        for number in range(count):
            vector, name = work.side("background", originals[number % len(originals)])[stream], f"{number:06}"
            values = vector if vector.ndim == 1 else vector[:, 1]
            values *= rng.uniform(0.5, 1.5, len(values))
            offsets[name] = file.tell() + len(name) + 1
            write_entry(file, name, vector)
    write_scp(folder / f"{stream}.scp", folder / f"{stream}.ark", offsets)
    return [StoredSide(folder, name, str(int(name) // SIDES_A_SPEAKER)) for name in offsets]


def job(step: str, node: Node, sides: list[StoredSide], folder: Path) -> list[str]:
    """A row of the table. The speakers and tests, a full shard of each, are the last sides."""
    use_one_thread()
    system, tests = StoredSubsystem(node, {node.name: folder / RESULT}, []), sides[-SHARD_TESTS:]
    background, enrolled = sides[: -SHARD_TESTS - SHARD_SIDES], sides[-SHARD_TESTS - SHARD_SIDES : -SHARD_TESTS]
    names, every = [side.utterance for side in enrolled], np.arange(SHARD_SIDES)
    speakers = {("1side", side.utterance): Enrolment([side], "u") for side in enrolled}
    part = Part(folder / "1side.scp", None, names, every, every)
    cost = timed(
        {
            "training": lambda: save_result(folder, train_back_end, node, background, {}),
            "enrolment": lambda: enroll_shard(folder, system, speakers, []),
            "scoring": lambda: score_shard(system, tests, "u", "1side", [part], None),
        }[step]
    )
    if step == "enrolment":
        write_scp(part.models_scp, folder / "1side.ark", read_offsets(folder / "1side.ark"))
    return [step, f"{cost.cpu:.0f}", f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6 * 1.024:.2f}"]


def main() -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("work", type=Path, metavar="WORK")
    parser.add_argument("--system", default="gmm_tokens", help="an `svm` of the run, with no norm (%(default)s)")
    parser.add_argument("--sides", type=positive_integer, default=20_000, help="of the background (%(default)s)")
    options = parser.parse()
    work, rows = Work(options.work, is_dry=True), []
    if not (node := work.plan.get(options.system)) or node.kind != "svm" or node.settings["norm"] != "none":
        raise InputError(f"the run has no system '{options.system}' of the kind svm with norm = none")
    with scratch_folder(None) as folder:
        sides = write_sides(work, node.settings["vectors"], options.sides + SHARD_SIDES + SHARD_TESTS, folder)
        for step in "training", "enrolment", "scoring":
            with ProcessPoolExecutor(1) as process:
                rows.append(process.submit(job, step, node, sides, folder).result())
    print(machine(), table(["Job", "CPU s", "Peak GB"], rows), sep="\n\n")


if __name__ == "__main__":
    run_program(main)
