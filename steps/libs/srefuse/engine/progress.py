"""The time that a batch of jobs has left: as a bar on a terminal, and as a line now and then in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

LINE_SECONDS = 60  # before the first line. Each later one waits half as long again, so that a long run writes few


@contextmanager
def showing_progress(title: str, total: int, done: int) -> Iterator[Callable[[int], None]]:
    """Yield report(finished), which takes the count of shards that have finished since `done`."""
    from tqdm import tqdm

    tqdm.monitor_interval = 0  # its thread would be running at the fork
    start, next_line = time.monotonic(), float(LINE_SECONDS)

    def report(finished: int) -> None:
        nonlocal next_line
        bar.update(done + finished - bar.n)
        if bar.disable and finished and done + finished < total and (elapsed := time.monotonic() - start) >= next_line:
            left = tqdm.format_interval(elapsed / finished * (total - done - finished))
            print(f"  {title}: {done + finished} of {total} shards, about {left} left", flush=True)
            next_line = 1.5 * elapsed

    with tqdm(total=total, initial=done, desc=f"  {title}", unit="shard", leave=False, disable=None) as bar:
        yield report
