#!/usr/bin/env python3
"""Before the long stages: stop a run that lacks disk space, and install a package that it lacks.

Runs    stages/readiness.py, with the sizes of stages/sizes.py, in steps/libs/srefuse/
Reads   what ./run.sh --plan reads
Writes  nothing in the work folder
"""

import os

from srefuse.engine.config import Stage
from srefuse.errors import run_program
from srefuse.stages.readiness import check_ready
from srefuse.stages.step import start_step


def main() -> None:
    first, last = int(os.environ.get("SREFUSE_STAGE", 0)), int(os.environ.get("SREFUSE_STOP_STAGE", Stage.REPORT))
    check_ready(start_step(__doc__), range(first, min(last, Stage.CLUSTERS) + 1))  # the later stages write little


if __name__ == "__main__":
    run_program(main)
