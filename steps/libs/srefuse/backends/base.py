"""What a back end is: the kind of a [systems] table. See kinds/base.py for settings and training."""

from collections.abc import Sequence
from typing import ClassVar, Literal, NamedTuple, Protocol

from srefuse.arrays import Matrix, Model, Vector
from srefuse.kinds.base import Count, Kind, Models, Side


class Enrolment(NamedTuple):
    sides: Sequence[Side]
    gender: str
    speaker: str = ""  # of a cohort model, which the background may hold too


class Scorer(Protocol):
    def enroll(self, enrolments: Sequence[Enrolment]) -> list[Vector]:
        """Each speaker's model as one float32 vector, empty if the sides give no evidence."""

    def score(self, models: Sequence[Vector], tests: Sequence[Side], gender: str) -> Matrix:
        """Raw scores, (models, tests), with NaN for no evidence. The models are of one gender, and none is empty."""


class Backend(Kind, frozen=True):
    family: ClassVar[str] = "vector"  # or "gmm"; each has a stage of its own
    reads_frames: ClassVar[bool] = False  # then a job's work follows the length of its audio, not its count of sides

    norm: Literal["none", "z", "t", "zt", "s", "as"]
    cohort_size: Count  # models, and impostor segments, of each gender
    cohort_top: Count  # how many of the highest cohort scores adaptive S-norm uses

    def scorer(self, model: Model, models: Models) -> Scorer:
        raise NotImplementedError

    def is_impostor(self, speaker: str) -> bool:
        """Whether this background speaker's sides may serve as impostor segments."""
        return True

    @property
    def needs_cohort_models(self) -> bool:
        return self.norm in ("t", "zt", "s", "as")

    @property
    def needs_impostor_segments(self) -> bool:
        return self.norm in ("z", "zt", "s", "as")
