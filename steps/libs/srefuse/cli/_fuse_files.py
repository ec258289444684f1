"""Checks that keep `srefuse fuse` from losing a file, or from taking one system's scores for another's.

An output replaces only an earlier output of the same action, unless --force is given. It never replaces an input.
"""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path

from srefuse.errors import InputError
from srefuse.files.scores import text_blocks
from srefuse.fusion import load_fuser

FUSED_LINE = re.compile(r"(?:\S+ \S+ |[^\t]+\t[^\t]+\t)-?\d+(?:\.(\d{1,9}))?(?:e-\d+)?")
LINES_JUDGED = 300


def check_fuser_output(options: argparse.Namespace) -> None:
    if _needs_a_look(options):
        try:
            load_fuser(options.out)
        except InputError:
            raise _refusal(options.out, "is not a combiner") from None


def check_fused_output(options: argparse.Namespace, trained: Sequence[str]) -> None:
    """`trained` names the score files that the combiner was trained on."""
    if not _needs_a_look(options):
        return
    if not _is_fused(options.out):
        raise _refusal(options.out, "does not look like an earlier output of `fuse apply`")
    out_words = set(_words(str(options.out)))
    for path, own in zip(trained, _own_words(trained), strict=True):
        if options.out.resolve() == Path(path).resolve() or (own and out_words >= set(own)):
            raise _refusal(options.out, f"is named like the system {path}")


def check_order(model: Path, trained: Sequence[str], given: Sequence[str]) -> None:
    """Files are matched by position. Names that tell them apart can show that two were swapped."""
    order = f"{model} was trained on {len(trained)} score files, in this order: {' '.join(trained)}"
    if len(given) != len(trained):
        raise InputError(f"{order}; {len(given)} are given")
    before, now = _own_words(trained), _own_words(given)
    if before != now and sorted(before) == sorted(now):
        raise InputError(f"{order}; the same names are given in another order")


def _needs_a_look(options: argparse.Namespace) -> bool:
    """Whether --out holds something that --force does not give up. An input or a folder is always refused."""
    if not options.out.exists():
        return False
    given = [value for option, value in vars(options).items() if option != "out"]
    inputs = [path for value in given for path in (value if isinstance(value, list) else [value])]
    if any(isinstance(path, Path) and path.exists() and options.out.samefile(path) for path in inputs):
        raise InputError(f"--out {options.out} is also an input; choose another name")
    if not options.out.is_file():
        raise InputError(f"--out {options.out} is not a file")
    return not options.force and options.out.stat().st_size > 0


def _is_fused(path: Path) -> bool:
    """Fused scores are rounded to nine decimals, so most have exactly nine. Other toolkits write fewer or more."""
    try:
        lines = next(text_blocks(path), "").splitlines()[:LINES_JUDGED]
    except InputError:
        return False
    matches = [FUSED_LINE.fullmatch(line) for line in lines]
    return all(matches) and 2 * sum(len(match[1] or "") == 9 for match in matches if match) > len(lines)


def _refusal(out: Path, reason: str) -> InputError:
    return InputError(f"--out {out} exists and {reason}: choose another name, or add --force to replace it")


def _words(path: str) -> list[str]:
    return re.split(r"[\W_]+", path)


def _own_words(paths: Sequence[str]) -> list[list[str]]:
    """The words of each path that not all the paths have."""
    words = [_words(path) for path in paths]
    return [[word for word in own if not all(word in other for other in words)] for own in words]
