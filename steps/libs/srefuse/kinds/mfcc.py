"""Cepstra of a triangular filterbank, spaced on the mel scale or linearly."""

from typing import Literal

from srefuse.arrays import RATE, Matrix
from srefuse.kinds._front_end import FrontEnd
from srefuse.kinds._latest import Latest
from srefuse.kinds.base import Count, Share
from srefuse.numerics.cepstra import dct_basis, filterbank, filterbank_levels

_levels = Latest()


class Mfcc(FrontEnd, frozen=True, kw_only=True):
    filters: Count
    low: float  # hertz
    high: float
    scale: Literal["mel", "linear"]
    root: Share

    def __post_init__(self) -> None:
        if not 0 <= self.low < self.high <= RATE / 2:
            raise ValueError(f"low and high must lie in that order between 0 and {RATE // 2} Hz")
        if self.count >= self.filters:
            raise ValueError(f"{self.count} cepstra need more than {self.filters} filters")

    def cepstra(self, power: Matrix) -> Matrix:
        bank = self.filters, self.low, self.high, self.scale == "mel"
        levels = _levels.get(
            (power,), lambda: filterbank_levels(power, filterbank(*bank), self.root), (bank, self.root)
        )
        return levels @ dct_basis(self.filters, self.count + 1)
