#!/usr/bin/env python3
"""Stage 0: list the speed changes and random channels of the [augment] table.

Reads data/background/. Writes data/augmented/, if any table has augmented = true.
"""

from srefuse.errors import run_program
from srefuse.stages.derived_sets import make_augmented
from srefuse.stages.step import start_step


def main() -> None:
    make_augmented(start_step(__doc__, derives_sets=True))


if __name__ == "__main__":
    run_program(main)
