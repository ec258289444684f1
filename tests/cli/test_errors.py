"""How a program ends when its output cannot be written, and on text that no path can hold."""

import os
import signal
import subprocess
import sys

import pytest

from srefuse.engine.config import parse_assignment, read_toml
from srefuse.errors import InputError


def run(arguments, stdout, is_buffered=True):
    environment = os.environ | {"PYTHONUNBUFFERED": "" if is_buffered else "1"}
    done = subprocess.run([sys.executable, *arguments], stdout=stdout, stderr=subprocess.PIPE, env=environment)
    return done.returncode, done.stderr.decode()


@pytest.mark.parametrize("is_buffered", [True, False])
@pytest.mark.parametrize("arguments", [["--help"], ["verify", "--help"]])
def test_a_reader_that_has_left_ends_the_command_in_silence(arguments, is_buffered):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as pipe:
        status, said = run(["-m", "srefuse", *arguments], pipe, is_buffered)
    # argparse itself ignores a failure to write its help.
    assert said == "" and status == (128 + signal.SIGPIPE if is_buffered or len(arguments) == 1 else 0)


@pytest.mark.parametrize("is_buffered", [True, False])
def test_a_full_disk_behind_the_output_is_one_error(is_buffered):
    with open("/dev/full", "w") as full:  # noqa: PTH123
        assert run(["-m", "srefuse", "--help"], full, is_buffered) == (2, "error: [Errno 28] No space left on device\n")


def test_another_broken_pipe_is_an_error():
    code = "import os, srefuse.errors as e; r, w = os.pipe(); os.close(r); e.run_program(lambda: os.write(w, b'x'))"
    assert run(["-c", code], subprocess.PIPE) == (2, "error: [Errno 32] Broken pipe\n")


@pytest.mark.parametrize(
    ("key", "value"),
    [("reuse", r'["a\u0000b"]'), ("phones.english.lexicon", r'"\u0000"'), ("systems.a.files", r'{ dev = "\u0000" }')],
)
def test_a_nul_in_a_setting_is_refused_by_name(key, value, tmp_path):
    (tmp_path / "mine.toml").write_text(f"{key} = {value}")
    with pytest.raises(InputError, match=f"mine.toml: setting '{key}.* holds a NUL"):
        read_toml(tmp_path / "mine.toml")
    with pytest.raises(InputError, match=f"setting '{key}.* holds a NUL"):
        parse_assignment(f"{key}={value}")
