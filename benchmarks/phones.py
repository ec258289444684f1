#!/usr/bin/env python3
"""Time the phone searches on one long side, made by joining the `dev` sides of a finished default run."""

import tracemalloc
from collections.abc import Callable
from itertools import cycle
from pathlib import Path

import numpy as np
from measure import machine, table, timed

from srefuse.arrays import FRAMES_PER_SECOND, Matrix
from srefuse.engine.tasks import use_one_thread
from srefuse.errors import run_program
from srefuse.files.ctm import Word
from srefuse.files.models import load_model
from srefuse.kinds._dictionary import Dictionary
from srefuse.kinds._phone_training import aligned, decoded
from srefuse.numerics.hmm import PhoneModels
from srefuse.numerics.hmm_counts import expected_counts
from srefuse.options import Parser
from srefuse.stages.work import Work

LENGTHS = {"5 minutes": 300, "1 hour": 3600}


def long_side(work: Work, seconds: float) -> tuple[Matrix, list[Word]]:
    parts, words, start = [], [], 0.0
    for utterance in cycle(work.data("dev").utterances):
        if start >= seconds:
            break
        side = work.side("dev", utterance)
        if len(frames := side["phone_mfcc"]):
            parts.append(frames)
            words += [(start + begin, length, word) for begin, length, word in side.words()]
            start += len(frames) / FRAMES_PER_SECOND
    return np.concatenate(parts), words


def cost(search: Callable[[Matrix], object], frames: Matrix) -> str:
    """Each call gets a new view of the frames, or it would share the likelihoods of the call before."""
    seconds = min(timed(lambda: search(frames.view())).cpu for _ in range(2))
    tracemalloc.start()
    search(frames.view())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{seconds:.2f} s, {peak / 1e6:.0f} MB"


def costs(work: Work, seconds: float) -> dict[str, str]:
    model, (frames, words) = load_model(work.model("english").path), long_side(work, seconds)
    hmm = PhoneModels.from_model(model)
    with_times, without = Dictionary.from_model(model).transcripts([words, [(0, 0, word) for _, _, word in words]])
    searches: dict[str, Callable[[Matrix], object]] = {
        "phone decoding": lambda x: decoded(hmm, x, 0),
        "expected n-gram counts": lambda x: expected_counts(hmm.likelihoods(x), hmm.stay, 0, 0.1),
        "alignment, words with times": lambda x: aligned(hmm, x, with_times),
        "alignment, words without times": lambda x: aligned(hmm, x, without),
    }
    return {name: cost(search, frames) for name, search in searches.items()}


def main() -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("work", type=Path, metavar="WORK", help="the run's work folder")
    work = Work(parser.parse().work)
    use_one_thread()
    columns = [costs(work, seconds) for seconds in LENGTHS.values()]
    print(f"{machine()}\n")
    print(table(["Work", *LENGTHS], [[name, *(column[name] for column in columns)] for name in columns[0]]))


if __name__ == "__main__":
    run_program(main)
