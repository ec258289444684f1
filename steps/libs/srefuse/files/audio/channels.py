"""The channels of a recording: their names, and how one is chosen."""

from string import ascii_uppercase

import numpy as np

from srefuse.arrays import Matrix, Vector
from srefuse.errors import InputError
from srefuse.files.audio.limits import MAX_CHANNELS

NAMES = [*ascii_uppercase, *map(str, range(len(ascii_uppercase) + 1, MAX_CHANNELS + 1))]
SPELLINGS = (
    {name.lower(): name for name in NAMES}
    | {str(number): name for number, name in enumerate(NAMES, 1)}
    | {"left": "A", "right": "B", "mix": "mix"}
)
CHOICES = "write A, B, C... (or 1, 2, 3...) or mix"
# A lossy codec or dither leaves copies of one channel this far apart: a share of their level, plus a floor.
CODEC_NOISE, DITHER = 0.03, 1e-4


def channel_name(text: str) -> str:
    """The one spelling of a channel: a letter, a number past Z, or "mix"."""
    if (name := SPELLINGS.get(str(text).strip().lower())) is None:
        raise InputError(f"'{text}' is not a channel: {CHOICES}")
    return name


def check_channel(channels: int, channel: str) -> None:
    if channel != "mix" and NAMES.index(channel) >= channels:
        raise InputError(f"channel {channel} is named, but it has only {channels} channel{'s' * (channels > 1)}")


def unnamed(channels: int) -> InputError:
    names = ", ".join(NAMES[:channels]) if channels < 5 else f"A to {NAMES[channels - 1]}"
    return InputError(f"it has {channels} channels and none is named, though they differ: choose {names} or mix")


def differ(block: Matrix) -> bool:
    """Whether the channels of a block, (frames, channels), are more than copies of the first."""
    if block.shape[1] == 1:
        return False
    with np.errstate(all="ignore"):  # samples that are not numbers are refused later
        gap = max(np.linalg.norm(other - block[:, 0]) for other in block.T[1:])
        return bool(gap > CODEC_NOISE * np.linalg.norm(block[:, 0]) + DITHER * len(block) ** 0.5)


def mono(block: Matrix, channel: str | None) -> Vector:
    if channel == "mix":
        return block.mean(axis=1)
    if channel is None and differ(block):
        raise unnamed(block.shape[1])
    return np.ascontiguousarray(block[:, NAMES.index(channel or "A")])
