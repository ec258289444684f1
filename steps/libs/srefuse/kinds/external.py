"""A user's own features or vectors."""

from collections.abc import Callable

from srefuse.arrays import Array, Model
from srefuse.errors import InputError
from srefuse.kinds.base import Kind, Models, Side


class External(Kind, frozen=True):
    scp: str  # {set} stands for the name of a set

    def extractor(self, model: Model, models: Models) -> Callable[[Side], Array]:
        """The recipe looks its sides up by id and never calls this."""

        def extract(side: Side) -> Array:
            raise InputError(f"{self.scp} was made by another program, so it cannot be computed for new audio")

        return extract
