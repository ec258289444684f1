"""A memory for work that several kinds would each do on the same side."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")


class Latest:
    """Remembers what was computed from the latest arrays. A side's extractors run one after another, so that is enough.

    Arrays count by identity, so neither they nor the results may be changed afterwards.
    """

    def __init__(self) -> None:
        self._memory: tuple[tuple[Any, ...], dict[Hashable, Any]] = (), {}

    def get(self, arrays: tuple[Any, ...], compute: Callable[[], T], key: Hashable = None) -> T:
        sources, results = self._memory  # read once, as another thread may be on another side
        if list(map(id, sources)) != list(map(id, arrays)):
            self._memory = _, results = arrays, dict[Hashable, Any]()
        if key not in results:
            results[key] = compute()
        result: T = results[key]
        return result
