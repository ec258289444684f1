"""What a fingerprint covers of the code, and of the user's files."""

import pytest

from srefuse import sources
from srefuse.engine import digests
from srefuse.engine.config import load_config, parse_assignment
from srefuse.engine.plan import make_plan
from srefuse.sources import find_recipe
from srefuse.stages.user_files import user_files


@pytest.fixture
def code_digest(tmp_path, monkeypatch):
    """Of a library in tmp_path, read afresh at each call."""

    def read(module):
        for function in (digests.code_digests, sources.source_digests, sources._read):
            function.cache_clear()
        return module and digests.code_digests(module)

    for module in (digests, sources):
        monkeypatch.setattr(module, "LIBRARY", tmp_path)
    yield read
    read(None)


@pytest.mark.parametrize(
    "statement",
    [
        "from srefuse.kinds._shared import SIZE",
        "from srefuse.kinds import (\n    other,\n    _shared,\n)",
        "import srefuse.kinds._shared as shared",
        "def late():\n    from srefuse.kinds import _shared",
        "from ._shared import SIZE",
        "from . import _shared",
        "from ..kinds._shared import SIZE",
        "from srefuse.package import SIZE",
        "from srefuse import package",
    ],
)
def test_every_form_of_import_is_followed(tmp_path, code_digest, statement):
    for folder in ("kinds", "package"):
        (tmp_path / folder).mkdir()
    (tmp_path / "package/__init__.py").write_text("from srefuse.kinds._shared import SIZE\n")
    (tmp_path / "kinds/mine.py").write_text(f"{statement}\n")
    (tmp_path / "kinds/_shared.py").write_text("SIZE = 1\n")
    before = code_digest("kinds.mine")
    (tmp_path / "kinds/unrelated.py").write_text("SIZE = 2\n")
    assert code_digest("kinds.mine") == before
    (tmp_path / "kinds/_shared.py").write_text("SIZE = 2\n")
    assert code_digest("kinds.mine") != before


def test_files_count_by_their_settings_type_and_not_by_their_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("words.dict", "speech/text", "ko/text"):  # ko is also the tokenizer's language
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    settings = ["phones.english.lexicon=words.dict", "phones.korean.data=speech", "phones.korean.lexicon=words.dict"]
    config = load_config(find_recipe(), list(map(parse_assignment, settings)), "bag_of_sounds")
    plan = make_plan(config, config)
    files = {name: list(map(str, user_files(plan[name]))) for name in ("english", "korean", "german")}
    assert files == {"english": ["words.dict"], "korean": ["speech/text", "words.dict"], "german": []}


def test_a_script_is_followed_into_its_own_folder_and_the_library():
    names = digests.code_digests(find_recipe() / "local/prepare_folder.py")
    assert {"local/prepare_folder.py", "local/protocol.py", "corpus/dataset.py"} <= names.keys()
    assert not [name for name in names if name.startswith("engine/") or name == "local/prepare_demo.py"]
