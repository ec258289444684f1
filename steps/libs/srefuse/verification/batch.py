"""Many recordings at once, on several cores."""

import multiprocessing
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cache, partial
from pathlib import Path

from srefuse.engine.tasks import use_one_thread
from srefuse.errors import InputError
from srefuse.verification.audio import Audio
from srefuse.verification.model import ExportedModel
from srefuse.verification.recordings import Recording

CHUNK = 8  # recordings that a job takes at a time

_opened = cache(ExportedModel)
_interrupted = threading.Event()  # in a job


def recordings_of(
    model: ExportedModel,
    audio: Sequence[Audio],
    channel: str | None,
    jobs: int,
    streams: Sequence[str] | None = None,
) -> Iterator[Recording | InputError]:
    """Each one's streams, by default all that scoring reads, or why it cannot be used. A terminal shows progress."""
    from tqdm import tqdm

    streams = streams or model.scored_streams
    tqdm.monitor_interval = 0  # its thread would be running at the fork
    progress = partial(tqdm, total=len(audio), unit="recording", leave=False, disable=None, delay=1)
    if (jobs := min(jobs, len(audio) // CHUNK)) <= 1:
        yield from progress(_processed(model, channel, streams, item) for item in audio)
        return
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    pool = ProcessPoolExecutor(jobs, context, _start_job)
    try:
        yield from progress(pool.map(partial(_in_job, model.folder, channel, streams), audio, chunksize=CHUNK))
    except BrokenProcessPool:
        raise InputError("a job was killed, perhaps for lack of memory (then lower --nj)") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _start_job() -> None:
    # A job that Ctrl-C ended while it sent a result would leave the pool waiting for the rest, for ever.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, lambda *_: _interrupted.set())
    use_one_thread()


def _in_job(folder: Path, channel: str | None, streams: Sequence[str], audio: Audio) -> Recording | InputError:
    if _interrupted.is_set():
        raise KeyboardInterrupt
    return _processed(_opened(folder), channel, streams, audio)


def _processed(
    model: ExportedModel, channel: str | None, streams: Sequence[str], audio: Audio
) -> Recording | InputError:
    try:
        recording = model.recording(audio, channel)
    except InputError as error:
        return InputError(str(error))  # without the traceback, which holds the samples
    return recording.keep_only(streams)  # a fault here is the model's, and stops the whole list
