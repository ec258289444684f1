#!/usr/bin/env python3
"""Stage 8: the [clusters] tables, each side's cluster posteriors.

Trains on the other half of the background. Writes exp/models/<name>.npz, and data/<set>/<name>.ark and .scp.
"""

from srefuse.errors import run_program
from srefuse.stages.extraction import make_section
from srefuse.stages.step import start_step


def main() -> None:
    make_section(start_step(__doc__), "clusters")


if __name__ == "__main__":
    run_program(main)
