#!/usr/bin/env python3
"""Stage 3: the models that the background trains, for later stages to adapt or to score against.

Tables  [models]. Each runs the module of its kind, in steps/libs/srefuse/:
          ubm                 kinds/ubm.py                 a GMM by EM, one for each gender or one for all
          phone_ubm           kinds/phone_ubm.py           a small GMM for each phone, joined
          detector            kinds/detector.py            gender or handset posteriors
          feature_mapping     kinds/feature_mapping.py     frames moved from their channel's GMM to the root's
          speaker_tokenizers  kinds/speaker_tokenizers.py  a GMM for each cluster of speakers
          familiarity         kinds/familiarity.py         how far a side's channel lies from the background's
        EM itself is in kinds/_gmm_training.py and numerics/gmm.py.
Reads   the features that each table names, with data/background/utt2spk, spk2gender, utt2handset and subsets/
Writes  exp/models/<table>.npz; data/<set>/<table>.ark and .scp for the kinds that also give a stream
"""

from srefuse.errors import run_program
from srefuse.stages.extraction import extract, passes
from srefuse.stages.step import start_step
from srefuse.stages.training import train


def main() -> None:
    work = start_step(__doc__)
    for nodes in passes(work.nodes("models")):
        for node in nodes:
            train(work, node)  # on the background, with the statistics gathered by jobs
        extract(work, nodes)  # posteriors and mapped features, which a later UBM may train on


if __name__ == "__main__":
    run_program(main)
