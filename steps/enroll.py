#!/usr/bin/env python3
"""Stages 5 and 6: train each subsystem's back end, then enrol its speakers and its cohort.

Tables  [systems]. Each runs the module of its kind, in steps/libs/srefuse/:
          --only gmm     backends/gmm.py, backends/duration.py
          --only vector  backends/svm.py, backends/projection_svms.py, backends/cosine.py, backends/plda.py, after
                         the transforms of backends/_transforms.py
        stages/enrolment.py chooses the sides, and backends/_subsystem.py adds each model's Z-norm statistics.
Reads   the streams and models that each table names, data/<set>/enroll/ and exp/protocol.json
Writes  exp/systems/<table>/model.npz; <set>/<enrolment>.ark and cohort/<enrolment>.ark beside it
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
