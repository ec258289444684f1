#!/usr/bin/env python3
"""Stage 7: the [projections] tables, PCA of the MLLR vectors or of any others.

Trains on one half of the background's speakers. Writes exp/models/<name>.npz, and data/<set>/<name>.ark and .scp.
"""

from srefuse.errors import run_program
from srefuse.stages.extraction import make_section
from srefuse.stages.step import start_step


def main() -> None:
    make_section(start_step(__doc__), "projections")


if __name__ == "__main__":
    run_program(main)
