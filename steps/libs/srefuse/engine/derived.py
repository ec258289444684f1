"""The artifact that stands for a stream which is computed whenever it is read."""

from srefuse.engine.artifacts import Artifact


class Derived(Artifact):
    """It has no file. Its fingerprint stands for its content, so that its readers follow its settings and code."""

    @property
    def digest(self) -> str:
        return self.fingerprint()

    @property
    def is_foreign(self) -> bool:
        return False

    def is_current(self) -> bool:
        return all(item.is_current() for item in self.input_artifacts)
