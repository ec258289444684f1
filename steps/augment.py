#!/usr/bin/env python3
"""Stage 0: list the background's copies at other speeds and through random channels.

Tables  [augment], if any table of the run has augmented = true
Runs    make_augmented, in steps/libs/srefuse/stages/derived_sets.py; numerics/channel.py later makes the audio
Reads   data/background/
Writes  data/augmented/, with each copy's speed and seed in utt2augment
"""

from srefuse.errors import run_program
from srefuse.stages.derived_sets import make_augmented
from srefuse.stages.step import start_step


def main() -> None:
    make_augmented(start_step(__doc__, derives_sets=True))


if __name__ == "__main__":
    run_program(main)
