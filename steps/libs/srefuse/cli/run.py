"""Run the recipe, as ./run.sh does."""

import os
import sys

from srefuse.sources import find_recipe


def main(arguments: list[str]) -> None:
    environment = os.environ | {"SREFUSE_PYTHON": sys.executable}
    os.execvpe("bash", ["bash", str(find_recipe() / "run.sh"), *arguments], environment)
