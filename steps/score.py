#!/usr/bin/env python3
"""Stages 5 and 6: score the trial lists, with each system's score normalisation.

Reads exp/systems/<system>/, streams and data/<set>/trials/. Writes exp/scores/<system>/<set>/<condition>.
"""

from srefuse.errors import run_program
from srefuse.stages.scoring import score_systems
from srefuse.stages.step import start_system_step


def main() -> None:
    work, systems = start_system_step(__doc__)
    score_systems(work, systems)


if __name__ == "__main__":
    run_program(main)
