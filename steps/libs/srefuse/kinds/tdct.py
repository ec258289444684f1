"""Temporal DCT features (Kinnunen et al. 2006): the slow changes of each MFCC stream."""

from srefuse.arrays import Matrix
from srefuse.kinds.base import Count
from srefuse.kinds.mfcc import Mfcc
from srefuse.numerics.trajectories import temporal_dct


class Tdct(Mfcc, frozen=True, kw_only=True):
    block: Count  # frames
    coefficients: Count  # for each stream

    def trajectories(self, cepstra: Matrix) -> Matrix:
        return temporal_dct(super().trajectories(cepstra), self.block, min(self.coefficients, self.block))
