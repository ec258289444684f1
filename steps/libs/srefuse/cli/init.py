"""Copy the recipe, with its library, into a folder where you can edit and run it."""

import shlex
import shutil
import sys
from pathlib import Path

from srefuse.engine.config import read_toml
from srefuse.errors import InputError
from srefuse.options import Parser
from srefuse.sources import LIBRARY, find_recipe

NOT_COPIED = shutil.ignore_patterns("recipe_files", "*.pyc.*", "*.nb?.tmp.*")  # the last two are being written by a run


def copy_recipe(target: Path) -> None:
    """The files that a wheel carries, laid out as in a checkout, and the library's compiled code."""
    recipe = find_recipe()
    patterns = read_toml(recipe / "pyproject.toml")["tool"]["hatch"]["build"]["targets"]["wheel"]["hooks"]["custom"]
    sources = {path: path.relative_to(recipe) for pattern in patterns["recipe"] for path in recipe.glob(pattern)}
    for source, name in (sources | {LIBRARY: Path("steps/libs/srefuse")}).items():
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            shutil.copytree(source, target / name, ignore=NOT_COPIED)  # with the dates, by which bytecode goes
        else:
            shutil.copy(source, target / name)


def main(arguments: list[str]) -> None:
    parser = Parser(prog="srefuse init", description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR", help="a new or empty folder")
    folder = parser.parse(arguments).folder
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and is not an empty folder: name a new one")
    copy_recipe(folder)
    (folder / ".python").write_text(f"{sys.executable}\n", encoding="utf-8")
    print(f"Start with: cd {shlex.quote(str(folder))} && ./run.sh")
    print("It runs its own steps/libs/srefuse with this Python. Remove .python, and it makes a .venv of its own.")
