"""Linear prediction cepstra."""

from srefuse.arrays import Matrix
from srefuse.kinds._front_end import FrontEnd
from srefuse.kinds.base import Count
from srefuse.numerics.cepstra import linear_prediction_cepstra


class Lpcc(FrontEnd, frozen=True, kw_only=True):
    order: Count

    def cepstra(self, power: Matrix) -> Matrix:
        return linear_prediction_cepstra(power, self.order, self.count)
