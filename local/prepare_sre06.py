#!/usr/bin/env python3
"""SRE06 with the data of IIR06: Switchboard, SRE04 and SRE02 as background, SRE04 as cohort, SRE05 for fusion.

./run.sh --corpus sre06 --set corpus.paths=FILE calls this. See docs/nist.md.
"""

from pathlib import Path
from typing import Any

from nist.build import build_corpus, lists_program
from nist.paths import Roles
from srefuse.errors import run_program

IIR06 = Roles(
    svm=("swbd_cell1", "swbd_cell2", "swbd2_phase2", "swbd2_phase3"),
    ubm=("sre04",),
    sounds=("sre02",),
    tokens=("sre04",),
    cohort=("sre04",),
    dev=("sre05",),
    conditions=(
        "10sec4w-10sec4w",
        *(f"{enrolment}-{test}" for enrolment in ("1conv4w", "3conv4w", "8conv4w") for test in ("10sec4w", "1conv4w")),
    ),
)


def build(out: Path, settings: dict[str, Any]) -> dict[str, str]:
    return build_corpus(out, settings, "sre06", IIR06)


if __name__ == "__main__":
    run_program(lambda: lists_program(__doc__, "sre06"))
