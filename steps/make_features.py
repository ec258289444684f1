#!/usr/bin/env python3
"""Stage 1: the frames of each side, and a few measures of the whole side.

Tables  [features]. Each runs the module of its kind, in steps/libs/srefuse/:
          sounds              kinds/sounds.py              voice, background, or an intrusion such as music
          vad                 kinds/vad.py                 the frames that count as speech
          quality             kinds/quality.py             the amount of speech, and its level above the noise
          long_term_spectrum  kinds/long_term_spectrum.py  what the familiarity model compares
          dynamics            kinds/dynamics.py            how much each band varies, for the combiners' classes
          pitch               kinds/pitch.py               log pitch, voicing and energy
          mfcc, lpcc, tdct    kinds/mfcc.py, kinds/lpcc.py, kinds/tdct.py, with the deltas, speech selection and
                              normalisation of kinds/_front_end.py
Reads   data/<set>/wav.scp, segments and reco2channel, and the audio
Writes  data/<set>/<table>.ark and .scp, but nothing for a table that is derived from its `statics`
"""

from srefuse.errors import run_program
from srefuse.stages.extraction import extract, passes
from srefuse.stages.step import start_step
from srefuse.stages.training import train


def main() -> None:
    work = start_step(__doc__)
    for nodes in passes(work.nodes("features")):
        for node in nodes:
            train(work, node)  # only for a kind of yours that needs a model
        extract(work, nodes)  # all in one pass, so that each recording is decoded once


if __name__ == "__main__":
    run_program(main)
