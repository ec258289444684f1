"""Stopping at a corpus's faults, with the full list in WORK/data/problems.txt."""

from pathlib import Path

from srefuse.files.atomic import write_text
from srefuse.files.problems import Problems


def stop_at_problems(problems: Problems, data: Path) -> None:
    """Raise if there is a problem. Where the message must leave some out, a file has them all."""
    if list(problems.lines()) != (lines := list(problems.lines(None))):
        forget_problems(data)
        path, text = data / ".problems.txt", "".join(f"{line}\n" for line in lines).encode(errors="replace").decode()
        write_text(path, text)
        if not (data / "problems.txt").exists():
            write_text(path := data / "problems.txt", text)
        problems.advise(f"the full list is in {path}")
    if any(":1: " in line for line in lines):
        problems.advise("if a table's first line is a title or header, remove it or start it with #")
    problems.raise_any()


def forget_problems(data: Path) -> None:
    """Remove the last list. Its hidden copy tells it from a problems.txt of the user's, which stays."""
    shown, copy = data / "problems.txt", data / ".problems.txt"
    if copy.exists() and shown.exists() and shown.read_bytes() == copy.read_bytes():
        shown.unlink()
    copy.unlink(missing_ok=True)
