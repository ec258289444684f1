"""The source files that a module rests on. Fingerprints and numba's cache both follow them."""

import os
import re
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

import xxhash

LIBRARY = Path(__file__).resolve().parent
# Parsing the modules in every step would slow a run that has nothing to do.
IMPORT = re.compile(r"\n *(?:from|import) ([\w.]+)(?: import (\([^)]*\)|.*))?")
# These modules schedule work or report faults. They cannot change a result, so an import of them is not followed.
PLUMBING = re.compile(
    r"srefuse\.(engine|errors|options|sources|files\.(atomic|problems)|stages\.(work|step|extras))(\.|$)"
)


def find_recipe() -> Path:
    """The folder of run.sh: the checkout that holds this library, or the copy inside an installed package."""
    packaged = LIBRARY / "recipe_files"
    return packaged if packaged.is_dir() else LIBRARY.parents[2]


def is_in_library(file: Path) -> bool:
    """An installed package also carries the recipe's scripts, which are not its modules."""
    return str(file).startswith(f"{LIBRARY}/") and not str(file).startswith(f"{LIBRARY}/recipe_files/")


def module_file(name: str, root: Path | None = None) -> Path | None:
    """The file of a module of the library, such as `srefuse.kinds.mfcc`, or of a module in the folder `root`."""
    first, *rest = name.split(".")
    if first != "srefuse" and root is None:
        return None
    # Most names that come here are functions and not modules, and Path would take five times as long to say so.
    stem = "/".join([f"{root}/{first}" if first != "srefuse" else str(LIBRARY), *rest])
    path = f"{stem}/__init__.py" if os.path.isdir(stem) else f"{stem}.py"  # noqa: PTH112
    return Path(path) if os.path.isfile(path) else None  # noqa: PTH113


@cache
def source_digests(*files: Path) -> dict[Path, str]:
    """{file: digest} of these files and of all that they import, from the library or from a script's own folder."""
    digests: dict[Path, str] = {}
    pending = [(file, None if is_in_library(file) else file.parent) for file in files]
    while pending:
        file, root = pending.pop()
        if file not in digests:
            digests[file], imported = _read(file, None if is_in_library(file) else root)
            pending += [(other, root) for other in imported]
    return dict(sorted(digests.items()))


@cache
def _read(file: Path, root: Path | None) -> tuple[str, list[Path]]:
    """A file's digest, and the files that it imports."""
    text, names = file.read_text(encoding="utf-8"), []
    package = file.parts[len(root.parts) : -1] if root else ("srefuse", *file.parts[len(LIBRARY.parts) : -1])
    for written, members in IMPORT.findall(f"\n{text}"):
        source = resolve_name(written, ".".join(package))
        names += [source, *(f"{source}.{member}" for member in re.findall(r"\w+", members) if member.islower())]
    imported = (module_file(name, root) for name in names if not PLUMBING.match(name))
    return xxhash.xxh3_64_hexdigest(text.encode()), [path for path in imported if path]
