"""The source files that a module rests on. Fingerprints and numba's cache both follow them."""

import re
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

import xxhash

LIBRARY = Path(__file__).resolve().parent
# Parsing the modules in every step would slow a run that has nothing to do.
IMPORT = re.compile(r"^ *(?:from|import) ([\w.]+)(?: import (\([^)]*\)|.*))?", re.MULTILINE)
# These modules schedule work or report faults. They cannot change a result, so an import of them is not followed.
PLUMBING = re.compile(
    r"srefuse\.(engine|errors|options|sources|files\.(atomic|problems)|stages\.(work|step|extras))(\.|$)"
)


def is_in_library(file: Path) -> bool:
    """An installed package also carries the recipe's scripts, which are not its modules."""
    return file.is_relative_to(LIBRARY) and not file.is_relative_to(LIBRARY / "recipe_files")


def module_file(name: str, root: Path | None = None) -> Path | None:
    """The file of a module of the library, such as `srefuse.kinds.mfcc`, or of a module in the folder `root`."""
    first, *rest = name.split(".")
    if first != "srefuse" and root is None:
        return None
    stem = (root / first if root and first != "srefuse" else LIBRARY).joinpath(*rest)
    path = stem / "__init__.py" if stem.is_dir() else stem.with_name(f"{stem.name}.py")
    return path if path.is_file() else None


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
    package = file.parent.relative_to(root).parts if root else ("srefuse", *file.parent.relative_to(LIBRARY).parts)
    for written, members in IMPORT.findall(text):
        source = resolve_name(written, ".".join(package))
        names += [source, *(f"{source}.{member}" for member in re.findall(r"\w+", members) if member.islower())]
    imported = (module_file(name, root) for name in names if not PLUMBING.match(name))
    return xxhash.xxh3_64_hexdigest(text.encode()), [path for path in imported if path]
