#!/usr/bin/env python3
"""Usage: covariances.py WORK

A stand-in for stage 4, as docs/tutorial.md uses it: each side's vector becomes the covariance of its frames.
"""

import sys
from pathlib import Path

import kaldiio
import numpy as np

for features in Path(sys.argv[1]).absolute().glob("data/*/root_mfcc.scp"):
    vectors = {}
    for utterance, frames in kaldiio.load_scp(str(features)).items():
        covariance = frames.T @ frames / max(len(frames), 1)  # empty for a side with no speech
        vectors[utterance] = covariance[np.triu_indices(len(covariance), 1)]
    ark = features.with_name("supervector_mfcc.ark")
    kaldiio.save_ark(str(ark), vectors, scp=str(ark.with_suffix(".scp")))
