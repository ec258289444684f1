"""What a combiner reads of one trial list of a work folder, as arrays in the list's order."""

from functools import cache, cached_property

import numpy as np

from srefuse.arrays import Mask, Matrix, Vector
from srefuse.engine.artifacts import Artifact
from srefuse.engine.fusion_tables import FusionTable
from srefuse.errors import InputError
from srefuse.files.archive import read_entry
from srefuse.fusion.classes import model_mean, side_matrix
from srefuse.numerics.speakers import deal
from srefuse.stages.score_files import import_scores, trials_of
from srefuse.stages.scoring import scores
from srefuse.stages.sides import scp_entries
from srefuse.stages.work import Work


class TrialList:
    """One trial list of a scored set. It keeps what it has read, so drop it when done."""

    def __init__(self, work: Work, set_name: str, condition: str) -> None:
        self.work, self.set_name, self.condition = work, set_name, condition
        self._scores: dict[Artifact, Vector] = {}

    @property
    def labels(self) -> Vector:
        """1 target, 0 non-target, -1 unknown."""
        return trials_of(self.work, self.set_name, self.condition).labels

    @cached_property
    def speakers(self) -> Matrix:
        """(trials, 2): numbers for the model's speaker and the test's. They are for folds and bootstraps only."""
        trials, speaker = trials_of(self.work, self.set_name, self.condition), self.work.data(self.set_name).speaker
        names = [speaker[sides[0]] for sides in self._enrolments] + [speaker[test] for test in trials.test_names]
        numbers = np.unique(names, return_inverse=True)[1]
        return np.column_stack([numbers[trials.models], numbers[len(self._enrolments) + trials.tests]])

    def read(self, artifact: Artifact) -> Vector:
        """The scores in a subsystem's or combiner's file for this list."""
        from srefuse.files.scores import read_last_column  # pyarrow is slow to import

        if artifact not in self._scores:
            artifact.require()
            if artifact.is_users():
                values = import_scores(artifact.path, trials_of(self.work, self.set_name, self.condition))
            else:
                values = read_last_column(artifact.path)
            self._scores[artifact] = values
        return self._scores[artifact]

    def subsystem(self, name: str) -> Vector:
        return self.read(scores(self.work, self.work.plan[name], self.set_name, self.condition))

    def inputs(self, table: FusionTable) -> dict[str, Matrix]:
        """The keyword arguments of a combiner's methods: the scores, and whatever side information it reads."""
        wanted, models, tests = table.side_information, {}, {}
        for stream in wanted.streams:
            models[stream], tests[stream] = self.sides(stream, wanted.holds_posteriors(stream))
        scores = np.array([self.subsystem(name) for name in table.systems]).T
        return {"scores": scores, **wanted.of_trials(models, tests)}

    def sides(self, stream: str, as_posteriors: bool = True) -> tuple[Matrix, Matrix]:
        """A stream's (trials, values) for the models and for the tests; NaN where a side gave no evidence."""
        trials = trials_of(self.work, self.set_name, self.condition)
        matrix, row = _side_rows(self.work, self.set_name, stream, as_posteriors)
        models = np.array([model_mean(matrix[[row[side] for side in sides]]) for sides in self._enrolments])
        return models[trials.models], matrix[[row[test] for test in trials.test_names]][trials.tests]

    def halves(self, split: bool) -> tuple[Mask, Mask]:
        """The labelled trials to train on and those to tune on.

        With `split` they share no speaker, unless a half would lack a label: then, as without it, both are the whole.
        """
        is_known = self.labels >= 0
        if split:
            folds = deal(self.speakers, self.labels == 1, 2, seed=0)
            first, second = (is_known & (folds == fold).all(axis=1) for fold in (0, 1))
            if all(0 < self.labels[half].sum() < half.sum() for half in (first, second)):
                return first, second
        return is_known, is_known

    @cached_property
    def _enrolments(self) -> list[list[str]]:
        data = self.work.data(self.set_name)
        members = data.enrolments[data.enrolment_kind(self.condition)]
        return [members[model] for model in trials_of(self.work, self.set_name, self.condition).model_names]


@cache
def _side_rows(work: Work, set_name: str, stream: str, as_posteriors: bool) -> tuple[Matrix, dict[str, int]]:
    archive = work.stream(stream, set_name)
    archive.require()
    vectors = {name: read_entry(entry) for name, entry in scp_entries(archive.scp).items()}
    try:
        return side_matrix(vectors, as_posteriors), {name: row for row, name in enumerate(vectors)}
    except InputError as error:
        raise InputError(f"{archive.scp}: {error}") from error
