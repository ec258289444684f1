"""Log pitch, voicing and log energy of every frame."""

from collections.abc import Callable
from typing import Annotated

import msgspec

from srefuse.arrays import Array, Model
from srefuse.kinds.base import Kind, Models, Share, Side, Stream


class Pitch(Kind, frozen=True):
    min_hertz: Annotated[float, msgspec.Meta(ge=30, le=150)]
    max_hertz: Annotated[float, msgspec.Meta(ge=200, le=1000)]
    voicing_threshold: Share
    audio: Stream = Stream("audio")

    def extractor(self, model: Model, models: Models) -> Callable[[Side], Array]:
        from srefuse.numerics.pitch import track_pitch

        return lambda side: track_pitch(side.samples(), self.min_hertz, self.max_hertz, self.voicing_threshold)
