"""Names for array types. Shapes are given in docstrings."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Vector: TypeAlias = Array
Matrix: TypeAlias = Array
Mask: TypeAlias = Array
Model: TypeAlias = dict[str, Array]  # all that is trained is named arrays, so it is stored without pickles

RATE = 8000  # all audio is brought to the telephone's rate
HOP = 80  # samples from one frame to the next
WINDOW = 200  # samples in a frame; n samples hold 1 + (n - WINDOW) // HOP frames, as in Kaldi
FRAMES_PER_SECOND = RATE // HOP
