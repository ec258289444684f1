"""The side information of `srefuse fuse`: from Kaldi archives to a combiner's keyword arguments."""

import argparse
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import numpy as np

from srefuse.arrays import Array, Matrix, Model
from srefuse.cli._trials import enrolments
from srefuse.errors import InputError
from srefuse.files.scores import Trials
from srefuse.files.tables import clean_id
from srefuse.fusion import Combiner
from srefuse.fusion.classes import MAX_VALUES, are_posteriors, model_mean, side_matrix
from srefuse.fusion.combiners.logistic import is_large_enough
from srefuse.fusion.reduction import has_clusters, reduced, train_reduction
from srefuse.fusion.side_information import SideInformation

PAPER_CLUSTERS = 2


class SideFiles:
    """The files that the options name, for one list of trials. A stream is named by its option."""

    def __init__(self, trials: Trials, options: argparse.Namespace) -> None:
        self.trials, self.options = trials, options
        self._archives: dict[Path, Mapping[str, Array]] = {}

    def train_reduction(self, fuser: Combiner, speakers: Matrix) -> Model:
        """What turns --side-info into something that the combiner reads; nothing if it holds posteriors already.

        That is a few components for a combiner that finds classes itself, and otherwise posteriors.
        """
        if not (path := self.options.side_info) or not fuser.uses_classes:
            return {}
        vectors = self._vectors(path, with_models=False, with_tests=True)
        finds_classes = fuser.uses_vectors and is_large_enough(self.trials.is_target, speakers)
        if are_posteriors(vectors):
            if self.options.clusters:
                raise InputError(f"--clusters is for raw vectors, and {path} holds posteriors")
            return {}
        if self.options.model_side_info or (self.options.hard and finds_classes):
            option = "--model-side-info" if self.options.model_side_info else "--hard"
            raise InputError(f"{option} needs posteriors that sum to 1 in --side-info, and {path} holds other vectors")
        speaker_of_test = np.zeros(len(self._tests), int)
        speaker_of_test[self.trials.tests.indices.to_numpy()] = speakers[:, 1]
        speaker = dict(zip(self._tests, speaker_of_test.tolist(), strict=True))
        with _naming(path):
            clusters = 0 if finds_classes else self.options.clusters or PAPER_CLUSTERS
            sides = side_matrix(vectors, False, max_values=None)
            return train_reduction(sides, np.array([speaker[name] for name in vectors]), clusters)

    def arguments(self, fuser: Combiner, reduction: Model, hard: bool) -> dict[str, Matrix]:
        """The combiner's keyword arguments, from the files that are given and that it has a use for."""

        def given(option: str, is_used: object) -> str:
            return option if is_used and getattr(self.options, option) else ""

        is_raw = bool(reduction) and not has_clusters(reduction)
        if reduction and self.options.model_side_info:
            raise InputError("the combiner was trained on raw vectors, so it has no use for --model-side-info")
        posteriors = given("side_info", fuser.uses_classes and not is_raw)
        wanted = SideInformation(
            classes=given("model_side_info", posteriors) or posteriors,
            test_classes=posteriors,
            hard=hard,
            quality=given("quality", fuser.uses_quality),
            vectors=("side_info",) * is_raw,
            familiarity=given("familiarity", fuser.fallback),
        )
        models, tests = {}, {}
        for stream in wanted.streams:
            path = getattr(self.options, stream)
            vectors = self._vectors(path, stream in wanted.model_streams, stream in wanted.test_streams)
            with _naming(path):
                if reduction and stream == "side_info":
                    matrix = reduced(reduction, side_matrix(vectors, False, max_values=None))
                else:
                    matrix = side_matrix(vectors, wanted.holds_posteriors(stream), MAX_VALUES)
            row = {name: number for number, name in enumerate(vectors)}
            if stream in wanted.model_streams:
                means = [model_mean(matrix[[row[side] for side in sides]]) for sides in self._model_sides.values()]
                models[stream] = np.array(means)[self.trials.models.indices.to_numpy()]
            if stream in wanted.test_streams:
                tests[stream] = matrix[[row[name] for name in self._tests]][self.trials.tests.indices.to_numpy()]
        return wanted.of_trials(models, tests)

    @cached_property
    def _model_sides(self) -> dict[str, list[str]]:
        """Each model's utterances. One that --enroll does not list is an utterance itself."""
        enrolled = enrolments(self.options.enroll)
        return {
            name: enrolled.get(clean_id(name), [clean_id(name)]) for name in self.trials.models.dictionary.to_pylist()
        }

    @cached_property
    def _tests(self) -> list[str]:
        return [clean_id(name) for name in self.trials.tests.dictionary.to_pylist()]

    def _vectors(self, path: Path, with_models: bool, with_tests: bool) -> dict[str, Array]:
        """The vectors of the trials' utterances alone, so that others in the file train nothing."""
        if path not in self._archives:
            self._archives[path] = _read_archive(path)
        archive, names = self._archives[path], list(self._tests) if with_tests else []
        for model, sides in self._model_sides.items() if with_models else ():
            if sides == [clean_id(model)] and sides[0] not in archive:
                where = f"in neither {self.options.enroll} nor" if self.options.enroll else "not, without --enroll, in"
                raise InputError(f"model '{sides[0]}' is {where} {path}")
            names += sides
        if missing := [name for name in names if name not in archive]:
            raise InputError(f"{path} has no vector for utterance '{missing[0]}'")
        return {name: archive[name] for name in sorted(set(names))}


def _read_archive(path: Path) -> dict[str, Array]:
    from srefuse.files.archive import read_ark, read_entry, read_scp  # kaldiio is slow to import

    if path.suffix == ".ark":
        return {name: array for name, _, array in read_ark(path)}
    return {name: read_entry(entry) for name, entry in read_scp(path).items()}


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
