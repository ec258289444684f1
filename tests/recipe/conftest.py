import shutil

import pytest
from recipe_runs import Recipe


@pytest.fixture(scope="session")
def unbroken(tmp_path_factory):
    recipe = Recipe(tmp_path_factory.mktemp("recipe").resolve())
    recipe.first = recipe.run()
    recipe.expected = recipe.scores()
    shutil.copytree(recipe.work, recipe.folder / "pristine")
    return recipe


@pytest.fixture
def recipe(unbroken):
    """With a finished work folder. `first` is the outcome of the run that made it, and `expected` its scores."""
    unbroken.restore()
    return unbroken
