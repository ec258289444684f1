#!/usr/bin/env python3
"""Stage 4: one vector a side, for each representation.

Tables  [vectors]. Each runs the module of its kind, in steps/libs/srefuse/:
          cepstral  kinds/glds.py, kinds/supervector.py, kinds/phone_supervector.py, kinds/statistics.py,
                    kinds/ivector.py, kinds/mllr.py, kinds/mllr_gmm.py
          tokens    kinds/token_ngram.py, kinds/bag_of_sounds.py, kinds/phone_ngram.py
          words     kinds/word_ngram.py, kinds/word_lsa.py
          prosody   kinds/snerf.py, kinds/phone_duration_statistics.py
          networks  kinds/embedding.py, kinds/hidden_layer.py
Reads   the streams in data/<set>/ and the models in exp/models/ that each table names
Writes  data/<set>/<table>.ark and .scp; exp/models/<table>.npz for the kinds that train
"""

from srefuse.errors import run_program
from srefuse.stages.extraction import extract, passes
from srefuse.stages.step import start_step
from srefuse.stages.training import train


def main() -> None:
    work = start_step(__doc__)
    for nodes in passes(work.nodes("vectors")):
        for node in nodes:
            train(work, node)  # such as a list of n-grams, a scaling, or the total variability matrix
        extract(work, nodes)  # all in one pass over the sides


if __name__ == "__main__":
    run_program(main)
