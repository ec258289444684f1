#!/usr/bin/env python3
"""Stage 4: the [vectors] tables, each one vector a side.

Reads features and models. Writes data/<set>/<name>.ark and .scp.
"""

from srefuse.errors import run_program
from srefuse.stages.extraction import make_section
from srefuse.stages.step import start_step


def main() -> None:
    make_section(start_step(__doc__), "vectors")


if __name__ == "__main__":
    run_program(main)
