"""Cheap signs that a file has changed, and the small JSON files that keep them."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import xxhash

from srefuse.files.atomic import write_text

FORMAT_VERSION = 1


def digest_of(value: object) -> str:
    return xxhash.xxh3_128_hexdigest(json.dumps(value, sort_keys=True, default=str).encode())


def content_digest(path: Path) -> str | None:
    return xxhash.xxh3_128_hexdigest(path.read_bytes()) if path.is_file() else None


def file_state(path: str | Path) -> str:
    """Changes when the file does, or a folder's list of names. The inode's time catches a copy that keeps dates."""
    try:
        status = os.stat(path)  # noqa: PTH116 (three times as fast as Path.stat, on every file of a corpus)
    except (OSError, ValueError):
        return ""
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def changed_at(state: str) -> int:
    """The inode's time in a `file_state`, in nanoseconds."""
    return int(state.rpartition(":")[2] or 0)


def file_states(paths: Iterable[str | Path]) -> dict[str, str]:
    return {str(path): file_state(path) for path in paths}


def are_unchanged(states: dict[str, str]) -> bool:
    return all(file_state(path) == state for path, state in states.items())


def load_record(path: Path) -> dict[str, Any]:
    """A record that is missing, damaged or of another version only costs the work of making it again."""
    try:
        record = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return record if isinstance(record, dict) and record.pop("format_version", 0) == FORMAT_VERSION else {}


def save_record(path: Path, record: dict[str, Any]) -> None:
    write_text(path, json.dumps({"format_version": FORMAT_VERSION, **record}))
