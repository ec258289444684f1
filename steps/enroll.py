#!/usr/bin/env python3
"""Stages 5 and 6: train the [systems] tables' back ends, and enrol their speakers and cohorts.

Reads streams, models and data/<set>/enroll/. Writes exp/systems/<system>/.
"""

from srefuse.errors import run_program
from srefuse.stages.enrolment import enroll_systems
from srefuse.stages.step import start_system_step
from srefuse.stages.training import train_back_ends


def main() -> None:
    work, systems = start_system_step(__doc__)
    train_back_ends(work, systems)
    enroll_systems(work, systems)


if __name__ == "__main__":
    run_program(main)
