#!/usr/bin/env python3
"""Stage 0: choose the cohort models and impostor segments, matched in length to each condition.

Tables  [cohort]
Runs    make_cohort, in steps/libs/srefuse/stages/derived_sets.py
Reads   data/<set>/utt2spk, utt2dur and spk2gender, and the lists in enroll/ and trials/
Writes  exp/protocol.json; data/cuts/, background sides cut to the length of the short conditions
"""

from srefuse.errors import run_program
from srefuse.stages.derived_sets import make_cohort
from srefuse.stages.step import start_step


def main() -> None:
    make_cohort(start_step(__doc__, derives_sets=True))


if __name__ == "__main__":
    run_program(main)
