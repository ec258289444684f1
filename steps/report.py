#!/usr/bin/env python3
"""Stage 10: metrics with intervals, plots, the report page and submission files.

Reads exp/scores/ and stage 9's calibrations. Writes exp/results.tsv, exp/report.html, exp/report/ and exp/submissions/.
"""

from srefuse.errors import run_program
from srefuse.report.outputs import summary, write_report
from srefuse.stages.step import start_step


def main() -> None:
    work = start_step(__doc__)
    write_report(work)
    print(summary(work))


if __name__ == "__main__":
    run_program(main)
