"""numba's compiler, with a cache that notices every edit."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba

from srefuse.sources import source_digests


def cached_njit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """A decorator like `numba.njit(cache=True, **options)`.

    numba watches only a function's own file, although it compiles in the constants and loops that the file imports.
    Their digests therefore go into the name under which the function is cached.
    """

    def decorate(function: Callable[..., Any]) -> Any:
        digests = source_digests(Path(function.__code__.co_filename).resolve()).values()
        function.__qualname__ += f"_{zlib.crc32(''.join(digests).encode()):x}"
        dispatcher: Any = numba.njit(**options)(function)
        with suppress(RuntimeError):  # no folder is writable, so each process compiles for itself
            dispatcher.enable_caching()
        return dispatcher

    return decorate
