#!/usr/bin/env python3
"""Stage 8: cluster the sides, which gives class-dependent fusion its classes (SRI05). For Slurm, see docs/jobs.md.

Tables  [clusters]. Each runs the module of its kind, in steps/libs/srefuse/:
          clusters         kinds/clusters.py         a GMM of stage 7's projections, fitted by numerics/clusters.py
          random_clusters  kinds/random_clusters.py  a control, whose classes mean nothing
Reads   data/<set>/<projection>.scp, and data/background/utt2spk
Writes  exp/models/<table>.npz, the GMM; data/<set>/<table>.ark and .scp, each side's posterior of each cluster
"""

from srefuse.errors import run_program
from srefuse.stages.extraction import extract, passes
from srefuse.stages.step import start_step
from srefuse.stages.training import train


def main() -> None:
    work = start_step(__doc__)
    for nodes in passes(work.nodes("clusters")):
        for node in nodes:
            train(work, node)  # on the half of the background's speakers that the PCA did not see
        extract(work, nodes)  # the posteriors of the sides of dev and eval


if __name__ == "__main__":
    run_program(main)
