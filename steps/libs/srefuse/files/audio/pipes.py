"""The commands of wav.scp."""

import io
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, cast

from srefuse.errors import InputError
from srefuse.files.audio import containers

MAX_BYTES = 4 << 30
SHOWN_BYTES = 300  # of what a command says


@contextmanager
def output_of(command: str) -> Iterator[IO[bytes]]:
    """Run a command, and give its output as a file. Unlike in Kaldi, a failure anywhere in the pipeline counts."""
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile(buffering=0) as errors:
        arguments = ["bash", "-o", "pipefail", "-c", command]
        with subprocess.Popen(arguments, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors) as process:
            while chunk := cast(IO[bytes], process.stdout).read(1 << 20):
                output.write(chunk)
                if output.tell() > MAX_BYTES:
                    process.kill()
                    raise InputError(f"the command wrote more than {MAX_BYTES >> 30} GiB, the limit")
        output.flush()
        errors.seek(max(errors.seek(0, io.SEEK_END) - SHOWN_BYTES, 0))
        said = " ".join(errors.read().decode(errors="replace").split())
        if process.returncode not in (0, 128 + signal.SIGPIPE):  # a later command may stop reading early
            raise InputError(f"the command failed with status {process.returncode}: {said}".rstrip(": "))
        try:
            with io.FileIO(output.fileno(), closefd=False) as file:
                containers.mend_estimated_size(file)
                yield file
        except InputError as error:  # some programs fail and still exit with 0
            raise InputError(f"{error}; the command said: {said}" if said else str(error)) from error
