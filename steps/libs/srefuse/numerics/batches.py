"""Cutting a sequence into runs of about one size."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


def batches(items: Iterable[T], size_of: Callable[[T], float], limit: float) -> Iterator[list[T]]:
    """Runs of items that each just reach `limit`."""
    batch, total = [], 0.0
    for item in items:
        batch.append(item)
        total += size_of(item)
        if total >= limit:
            yield batch
            batch, total = [], 0.0
    if batch:
        yield batch
