#!/usr/bin/env python3
"""Stage 7: project each side's MLLR vector, or any other, on a few principal components (SRI05).

Tables  [projections]. Their kind is pca, in steps/libs/srefuse/kinds/pca.py.
Reads   data/<set>/<vectors>.scp, and data/background/utt2spk
Writes  exp/models/<table>.npz, the mean and the axes; data/<set>/<table>.ark and .scp, the projections
"""

from srefuse.errors import run_program
from srefuse.stages.extraction import extract, passes
from srefuse.stages.step import start_step
from srefuse.stages.training import train


def main() -> None:
    work = start_step(__doc__)
    for nodes in passes(work.nodes("projections")):
        for node in nodes:
            train(work, node)  # on one half of the background's speakers; stage 8 takes the other
        extract(work, nodes)  # project every side


if __name__ == "__main__":
    run_program(main)
