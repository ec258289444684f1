"""numba's compiler, with a cache that notices every edit, is quick to read, and is filled by one process at a time."""

import fcntl
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

from srefuse.sources import source_digests


def start_runtime() -> None:
    """Set up all that a cached loop needs in order to be loaded."""
    rtsys.initialize(cpu_target.target_context)


class _Cache(FunctionCache):
    """Goes by the sources' content, and not by their dates or folder. Copies of the recipe share a NUMBA_CACHE_DIR."""

    def __init__(self, function: Callable[..., Any], sources: str) -> None:
        super().__init__(function)
        named = vars(numba.config)["CACHE_DIR"]
        if named and Path(self.cache_path).parent == Path(named):
            self._cache_path = named
        self._cache_file = IndexDataCacheFile(self.cache_path, self._impl.filename_base, sources)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """numba would first import all that it needs to compile, which takes a hundred times as long as the loading."""
        start_runtime()
        return self._load_overload(signature, context)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Jobs that need the same loop wait for the first to compile it. Without locks, each compiles for itself."""
        with ExitStack() as stack:
            with suppress(OSError):
                lock = stack.enter_context(Path(self.cache_path, f"{self._impl.filename_base}.lock").open("a"))
                fcntl.lockf(lock, fcntl.LOCK_EX)
            yield


def cached_njit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """A decorator like `numba.njit(cache=True, **options)`.

    numba watches only a function's own file, although it compiles in the constants and loops that the file imports.
    Their digests therefore go into the name under which the function is cached.
    """

    def decorate(function: Callable[..., Any]) -> Any:
        sources = "".join(source_digests(Path(function.__code__.co_filename).resolve()).values())
        function.__qualname__ += f"_{zlib.crc32(sources.encode()):x}"
        dispatcher: Any = numba.njit(**options)(function)
        with suppress(RuntimeError):  # no folder is writable, so each process compiles for itself
            dispatcher._cache = _Cache(function, sources)
            dispatcher.compile = dispatcher._cache.locked()(dispatcher.compile)
        return dispatcher

    return decorate
