#!/usr/bin/env python3
"""Stage 10: metrics with their intervals, plots, the report page and submission files.

Tables  [report]
Runs    steps/libs/srefuse/report/contents.py, on the figures of report/measures.py and numerics/metrics.py
Reads   exp/scores/, stage 9's calibrations and combiners, and the labels in data/<set>/trials/
Writes  exp/results.tsv, exp/report.html, exp/report/, exp/measures/ and exp/submissions/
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
