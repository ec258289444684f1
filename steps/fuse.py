#!/usr/bin/env python3
"""Stage 9: calibrate each subsystem and train the [fusion] tables on dev, then apply the combiners.

Reads exp/scores/ and cluster posteriors. Writes exp/calibration/<system>/<condition>.json,
exp/fusion/<combiner>/<condition>.npz, exp/fusion/trained_on.json and exp/scores/<combiner>/<set>/<condition>.
"""

from srefuse.errors import run_program
from srefuse.stages.fusers import fuse
from srefuse.stages.step import start_step


def main() -> None:
    fuse(start_step(__doc__))


if __name__ == "__main__":
    run_program(main)
