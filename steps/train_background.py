#!/usr/bin/env python3
"""Stage 3: the [models] tables: UBMs, gender and handset detectors, feature mapping and GMM tokenizers.

Reads the background's features. Writes exp/models/<name>.npz, and data/<set>/<name>.ark and .scp.
"""

from srefuse.errors import run_program
from srefuse.stages.extraction import make_section
from srefuse.stages.step import start_step


def main() -> None:
    make_section(start_step(__doc__), "models")


if __name__ == "__main__":
    run_program(main)
