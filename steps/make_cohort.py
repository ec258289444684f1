#!/usr/bin/env python3
"""Stage 0: choose the cohort models and impostor segments that match each condition.

Reads data/<set>/. Writes exp/protocol.json and data/cuts/, the background sides cut to the short conditions' length.
"""

from srefuse.errors import run_program
from srefuse.stages.derived_sets import make_cohort
from srefuse.stages.step import start_step


def main() -> None:
    make_cohort(start_step(__doc__, derives_sets=True))


if __name__ == "__main__":
    run_program(main)
