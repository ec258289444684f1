"""Syllables from a phone alignment, and the duration, pitch and energy of each."""

from typing import NamedTuple

import numpy as np

from srefuse.arrays import Mask, Matrix, Vector
from srefuse.kinds._alignment import PHONES, Alignment

# The consonants that may follow each other at the start of an English syllable.
ONSET_PAIRS = {
    "B": "L R Y", "D": "R W", "F": "L R Y", "G": "L R W Y", "HH": "W Y", "K": "L R W Y", "M": "Y", "P": "L R Y",
    "S": "F K L M N P T W", "SH": "R", "T": "R W", "TH": "R W", "V": "Y",
}  # fmt: skip
MAY_FOLLOW = np.array([np.isin(PHONES, ONSET_PAIRS.get(phone, "").split()) for phone in PHONES])
FEWEST_VOICED = 3  # frames, for a syllable to have a pitch


class Syllables(NamedTuple):
    """Rows of the alignment: onsets are first:vowel, and codas vowel + 1:end."""

    first: Vector
    vowel: Vector
    end: Vector


def syllabify(alignment: Alignment) -> Syllables:
    """Within a word, each vowel takes the longest onset that English allows. A word with no vowel has no syllable."""
    phone, is_vowel = alignment.phone, alignment.is_vowel
    vowel = np.flatnonzero(is_vowel & alignment.in_word)
    word_edges = np.append(np.flatnonzero(np.diff(alignment.word, prepend=-2)), len(phone))
    word = np.searchsorted(word_edges, vowel, "right") - 1
    one = ~is_vowel[vowel - 1] & (phone[vowel - 1] != PHONES.index("NG"))
    near, middle, far = (phone[np.maximum(vowel - back, 0)] for back in (1, 2, 3))
    two = one & MAY_FOLLOW[middle, near]
    three = two & (far == PHONES.index("S")) & MAY_FOLLOW[far, middle]
    opens_word, closes_word = np.diff(word, prepend=-1) > 0, np.diff(word, append=len(word_edges)) > 0
    first = np.where(opens_word, word_edges[word], vowel - one - two - three)
    return Syllables(first, vowel, np.where(closes_word, word_edges[word + 1], np.roll(first, -1)))


def duration_features(alignment: Alignment, syllables: Syllables, usual_frames: Vector) -> dict[str, Vector]:
    """In frames, and as a ratio to the `usual_frames` of the same phones. NaN for a missing onset or coda."""
    first, vowel, end = syllables
    spent, usual = (np.append(0, np.cumsum(frames)) for frames in (alignment.frames, usual_frames[alignment.phone]))
    features = {}
    parts = {"onset": (first, vowel), "nucleus": (vowel, vowel + 1), "coda": (vowel + 1, end), "syllable": (first, end)}
    for name, (begin, stop) in parts.items():
        features[f"{name}_frames"] = frames = np.where(stop > begin, spent[stop] - spent[begin], np.nan)
        features[f"{name}_stretch"] = frames / (usual[stop] - usual[begin])
    return features


def contour_features(alignment: Alignment, syllables: Syllables, track: Matrix) -> dict[str, Vector]:
    """`track` is a pitch stream. Energy is relative to the side's, since the telephone sets the level."""
    edges = np.append(alignment.start, alignment.start[-1] + alignment.frames[-1])
    lengths = edges[syllables.end] - edges[syllables.first]
    owner = np.repeat(np.arange(len(lengths)), lengths)
    frames = np.arange(len(owner)) + (edges[syllables.first] - (np.cumsum(lengths) - lengths))[owner]
    pitch, voicing, energy = track[np.minimum(frames, len(track) - 1)].astype(np.float64).T
    voiced_frames = np.bincount(owner, voicing > 0)
    has_pitch = (voicing > 0) & (voiced_frames >= FEWEST_VOICED)[owner]
    in_nucleus = (frames >= edges[syllables.vowel][owner]) & (frames < edges[syllables.vowel + 1][owner])
    energy -= energy[in_nucleus].mean()
    features = {"voiced_share": voiced_frames / lengths}
    for name, values, used in (("pitch", pitch, has_pitch), ("energy", energy, in_nucleus)):
        features |= {f"{name}_{shape}": column for shape, column in _shapes(values, frames, owner, used).items()}
    return features


def _shapes(values: Vector, frames: Vector, owner: Vector, used: Mask) -> dict[str, Vector]:
    """Statistics of each owner's used values, some from a straight line through them. NaN where it has none."""
    owners = owner[-1] + 1
    present, starts, counts = np.unique(owner[used], return_index=True, return_counts=True)
    values, frames = values[used], frames[used]
    mean = np.add.reduceat(values, starts) / counts
    time = frames - np.repeat(np.add.reduceat(frames, starts) / counts, counts)
    slope = np.add.reduceat(time * values, starts) / np.maximum(np.add.reduceat(time**2, starts), 1e-9)
    misfit = values - np.repeat(mean, counts) - np.repeat(slope, counts) * time
    highest, lowest = np.maximum.reduceat(values, starts), np.minimum.reduceat(values, starts)
    shapes = {
        "mean": mean,
        "max": highest,
        "min": lowest,
        "first": mean + slope * time[starts],
        "last": mean + slope * time[starts + counts - 1],
        "slope": slope,
        "range": highest - lowest,
        "bend": np.add.reduceat(misfit * np.abs(time), starts) / np.maximum(np.add.reduceat(np.abs(time), starts), 1),
        "roughness": np.add.reduceat(np.abs(misfit), starts) / counts,
        "step": np.diff(mean, prepend=np.nan),
    }
    table = np.full((len(shapes), owners), np.nan)
    table[:, present] = list(shapes.values())
    return dict(zip(shapes, table, strict=True))
