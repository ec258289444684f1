"""What each decoder gives."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from srefuse.arrays import Matrix

BLOCK = 1 << 19  # frames decoded at a time


class Sound(NamedTuple):
    """An open recording. Use either its blocks or its count of frames, which may use them up."""

    rate: int
    channels: int
    blocks: Iterator[Matrix]  # float32, (frames, channels)
    count_frames: Callable[[], int]
    is_float: bool = False  # its samples are stored as floats, on whatever scale the writer chose
