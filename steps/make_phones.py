#!/usr/bin/env python3
"""Stage 2: phone models, and each side's phones.

Tables  [phones]. Each runs the module of its kind, in steps/libs/srefuse/:
          phone_models  kinds/phone_models.py  English HMMs, from a flat start on the background's words
          alignment     kinds/alignment.py     each side's words, forced onto its frames
          tokenizer     kinds/tokenizer.py     HMMs of another language, from espeak-ng's speech or from yours
        Both kinds of HMM are trained and decoded by kinds/_phone_training.py.
Reads   data/<set>/words.ctm, and phone_mfcc, which is derived from static_mfcc.scp
Writes  exp/models/<table>.npz; data/<set>/<table>.ark and .scp, the alignments and phone-loop decodings
"""

from srefuse.errors import run_program
from srefuse.stages.extraction import extract, passes
from srefuse.stages.step import start_step
from srefuse.stages.training import train


def main() -> None:
    work = start_step(__doc__)
    for nodes in passes(work.nodes("phones")):
        for node in nodes:
            train(work, node)  # Viterbi training, on the background
        extract(work, nodes)  # align or decode every side


if __name__ == "__main__":
    run_program(main)
