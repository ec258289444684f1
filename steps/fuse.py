#!/usr/bin/env python3
"""Stage 9: calibrate each subsystem and train the combiners on dev, then apply them to every scored set.

Tables  [fusion]. Each runs steps/libs/srefuse/fusion/combiners/<method>.py
Runs    stages/fusers.py, which feeds them, and fusion/calibration.py
Reads   exp/scores/<subsystem>/, the labels in data/dev/trials/, and the streams that a table names
Writes  exp/calibration/<subsystem>/<condition>.json, exp/fusion/<table>/<condition>.npz, exp/fusion/trained_on.json
        and exp/scores/<table>/<set>/<condition>
"""

from srefuse.errors import run_program
from srefuse.stages.fusers import fuse
from srefuse.stages.step import start_step


def main() -> None:
    fuse(start_step(__doc__))


if __name__ == "__main__":
    run_program(main)
