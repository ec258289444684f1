"""Another toolkit's score files, as a subsystem to fuse and report."""

from srefuse.backends.base import Backend


class Scores(Backend, frozen=True):
    path: str  # {set} and {condition} stand for their names

    def __post_init__(self) -> None:
        if self.norm != "none":
            raise ValueError("score files hold no cohort scores, so norm must be 'none'")
