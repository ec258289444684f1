#!/usr/bin/env python3
"""Stages 5 and 6: score every trial list with each subsystem, and normalise the scores.

Tables  [systems]. Each runs the `score` of its kind, in steps/libs/srefuse/backends/, as steps/enroll.py lists them
Runs    stages/scoring.py, which shares out the trials; backends/_subsystem.py has T-, Z-, ZT- and S-norm
Reads   exp/systems/<table>/, the tests' streams and data/<set>/trials/; for the kind `scores`, your own files
Writes  exp/scores/<table>/<set>/<condition>
"""

from srefuse.errors import run_program
from srefuse.stages.scoring import score_systems
from srefuse.stages.step import start_system_step


def main() -> None:
    work, systems = start_system_step(__doc__)
    score_systems(work, systems)


if __name__ == "__main__":
    run_program(main)
