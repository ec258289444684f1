"""From what is known of sides to the keyword arguments of a combiner's methods.

The recipe, `srefuse fuse` and the verifier all go through `SideInformation.of_trials`.
"""

from collections.abc import Mapping

import msgspec
import numpy as np

from srefuse.arrays import Matrix, Vector
from srefuse.fusion.classes import trial_classes, trial_quality, trial_vectors
from srefuse.numerics.familiarity import familiarity_at


class SideInformation(msgspec.Struct, frozen=True, kw_only=True):
    """The streams that a combiner reads beside the scores. An empty name means that it reads none of that sort."""

    classes: str = ""  # cluster posteriors
    test_classes: str = ""  # other posteriors for the test side, which otherwise has `classes` too
    hard: bool = False  # give each side to its likeliest cluster alone
    quality: str = ""  # quality measures
    vectors: tuple[str, ...] = ()  # raw vectors, in which the combiner finds classes itself
    familiarity: str = ""  # [1 for audio like the training's, falling to 0; its distance], or that first value alone

    @property
    def model_streams(self) -> list[str]:
        return _distinct(self.classes, self.quality, *self.vectors, self.familiarity)

    @property
    def test_streams(self) -> list[str]:
        return _distinct(self.test_classes or self.classes, self.quality, *self.vectors, self.familiarity)

    @property
    def streams(self) -> list[str]:
        return _distinct(*self.model_streams, *self.test_streams)

    def holds_posteriors(self, stream: str) -> bool:
        return stream in (self.classes, self.test_classes)

    def of_trials(self, models: Mapping[str, Matrix], tests: Mapping[str, Matrix]) -> dict[str, Matrix]:
        """The keyword arguments, other than the scores, of `fit`, `llr`, `parts` and the rest.

        models: each of `model_streams` as (trials, values), a row being the `model_mean` of an enrolment's sides.
        tests: each of `test_streams` likewise. A row of NaNs stands for a side that gave no evidence.
        """
        arguments = {}
        if self.classes:
            tested = tests[self.test_classes or self.classes]
            arguments["classes"] = trial_classes(models[self.classes], tested, self.hard)
        if self.quality:
            arguments["quality"] = trial_quality(models[self.quality], tests[self.quality])
        if self.vectors:
            arguments["vectors"] = trial_vectors(*([sides[name] for name in self.vectors] for sides in (models, tests)))
        if self.familiarity:
            arguments["familiarity"] = _trial_familiarity(models[self.familiarity], tests[self.familiarity])
        return arguments


def _trial_familiarity(models: Matrix, tests: Matrix) -> Vector:
    """Scores mislead when both sides share an unknown channel, and far less when one is a stray of a known one.

    The mean of the sides' distances tells those apart. Sides that have no distance give the mean of their values.
    """
    mean = (models + tests) / 2
    return np.nan_to_num(familiarity_at(mean[:, 1]) if mean.shape[1] == 2 else mean[:, 0])


def _distinct(*names: str) -> list[str]:
    return [name for name in dict.fromkeys(names) if name]
