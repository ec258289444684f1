"""The speech detector: for each frame, 0 for background, 1 for a voice and 2 for an intrusion.

Tones, music, loud bursts and digital silence are intrusions. The kinds `vad` and `quality` and every front end work as
if those frames had been cut out, so that they shift no level, mean or variance.
"""

from collections.abc import Callable

import numpy as np

from srefuse.arrays import Array, Model
from srefuse.kinds.base import Kind, Models, Side, Stream, Whole
from srefuse.numerics.cepstra import frames_of
from srefuse.numerics.sounds import classify_sounds
from srefuse.numerics.vad import BACKGROUND, INTRUSION, VOICE


class Sounds(Kind, frozen=True):
    detect: bool = True  # if not, every frame counts as a voice, which leaves `vad` with energy alone
    shortest: Whole = 0  # frames. A shorter intrusion counts as background
    audio: Stream = Stream("audio")

    def extractor(self, model: Model, models: Models) -> Callable[[Side], Array]:
        def extract(side: Side) -> Array:
            if not self.detect:
                return np.full(len(frames_of(side.samples())), VOICE)
            sounds = classify_sounds(side.samples())
            run = np.cumsum(sounds != INTRUSION)
            is_brief = np.bincount(run, sounds == INTRUSION)[run] < self.shortest
            return np.where((sounds == INTRUSION) & is_brief, BACKGROUND, sounds)

        return extract
