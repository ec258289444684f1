"""The layout of an alignment stream, and the phones that it is written in.

A side's alignment is a matrix with a row for each phone, in time order:

    start frame, phone, frames in state 1, in state 2, in state 3, word

Frames count from the side's start, over all frames and not only speech. The rows leave no gap. `phone` indexes PHONES.
`word` indexes the side's words, and is NO_WORD for silence and for speech that matches no word (NOISE).
A side with no aligned word has no rows.

A phone decoding has the same layout, with no words, and with `phone` indexing its own model's phones (silence is 0).
"""

from typing import NamedTuple

import numpy as np

from srefuse.arrays import Array, Mask, Matrix, Vector

# ARPAbet without stress, as in CMUdict.
VOWELS = ("AA", "AE", "AH", "AO", "AW", "AY", "EH", "ER", "EY", "IH", "IY", "OW", "OY", "UH", "UW")
SONORANTS = ("L", "M", "N", "NG", "R", "W", "Y")
OBSTRUENTS = ("B", "CH", "D", "DH", "F", "G", "HH", "JH", "K", "P", "S", "SH", "T", "TH", "V", "Z", "ZH")
PHONES = ("SIL", *VOWELS, *SONORANTS, *OBSTRUENTS, "NOISE")
SILENCE, NOISE = 0, len(PHONES) - 1
NO_WORD = -1

IS_VOWEL = np.isin(PHONES, VOWELS)
IS_OBSTRUENT = np.isin(PHONES, OBSTRUENTS)


class Alignment(NamedTuple):
    """Integer arrays with a row for each phone."""

    start: Vector
    phone: Vector
    state_frames: Matrix  # (phones, 3); each is at least 1 inside a word
    word: Vector

    @classmethod
    def unpack(cls, stream: Array) -> "Alignment":
        rows = stream.reshape(-1, 6).astype(np.int64)
        return cls(rows[:, 0], rows[:, 1], rows[:, 2:5], rows[:, 5])

    @classmethod
    def from_visits(cls, states: Vector, frames: Vector, word: Vector) -> "Alignment":
        """From the HMM states of a path, the frames spent in each and the word of each."""
        phone, position = np.divmod(states, 3)
        is_new = position == 0
        is_new[1:] &= (phone[1:] != phone[:-1]) | (phone[1:] != SILENCE)
        places = 3 * (np.cumsum(is_new) - 1) + position
        state_frames = np.bincount(places, frames, 3 * is_new.sum()).astype(np.int64).reshape(-1, 3)
        return cls((np.cumsum(frames) - frames)[is_new], phone[is_new], state_frames, word[is_new])

    def pack(self) -> Matrix:
        return np.column_stack(self).astype(np.float32)

    @property
    def frames(self) -> Vector:
        return self.state_frames.sum(axis=1)

    def frame_states(self) -> Vector:
        """Each frame's HMM state: 3 x phone + 0, 1 or 2."""
        return np.repeat((3 * self.phone[:, None] + np.arange(3)).ravel(), self.state_frames.ravel())

    @property
    def is_vowel(self) -> Mask:
        return IS_VOWEL[self.phone]

    @property
    def is_silence(self) -> Mask:
        """Pauses. Two such rows never follow each other."""
        return self.phone == SILENCE

    @property
    def in_word(self) -> Mask:
        return self.word != NO_WORD
