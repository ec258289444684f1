import pytest
from tiny_corpus import write_corpus


@pytest.fixture
def corpus(tmp_path):
    return write_corpus(tmp_path / 'José\'s "own"  corpus')


@pytest.fixture
def work(tmp_path):
    return tmp_path / "work"
