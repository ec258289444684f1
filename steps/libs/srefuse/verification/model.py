"""An exported model, whose parts are loaded when they are first needed, and then kept."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, cached_property, partial
from pathlib import Path

import numpy as np

from srefuse.arrays import Array, Model, Vector
from srefuse.backends._adaptation import Adaptation
from srefuse.backends._subsystem import Subsystem
from srefuse.files.models import load_model
from srefuse.fusion.base import LinearCombiner
from srefuse.fusion.registry import load_fuser
from srefuse.kinds.base import Side
from srefuse.verification import layout
from srefuse.verification.audio import Audio, NewSide
from srefuse.verification.migration import with_rank_tables_of_version_3
from srefuse.verification.recordings import Recording
from srefuse.verification.stored_sides import KeptSide, load_cohort, load_sides


class ExportedModel:
    def __init__(self, folder: Path) -> None:
        self.description = layout.read_description(folder)
        self.folder = folder.absolute()
        self.trained = cache(self._trained)
        self.fuser = cache(lambda condition: load_fuser(layout.fuser_path(self.folder, condition)))
        self.subsystem = cache(self._subsystem)
        self.cohort = cache(self._cohort)
        self.impostors = cache(self._impostors)
        self.adaptation = cache(self._adaptation)
        self.extractors = _Extractors(self)

    @property
    def knows_its_training(self) -> bool:
        """Whether it has a record of its training audio, which exports before 0.3.0 lack."""
        return "familiarity" in self.description.nodes

    @cached_property
    def place_familiarity(self) -> Model:
        return load_model(layout.place_path(self.folder, "familiarity"))

    @cached_property
    def place_sides(self) -> list[KeptSide]:
        return load_sides(layout.place_path(self.folder, "sides"))

    @cached_property
    def scored_streams(self) -> list[str]:
        """All that enrolment and scoring read of a recording."""
        nodes, names = self.description.nodes, ["quality", "long_term_spectrum", "gender", "familiarity"]
        names += [name for system in self.description.systems for name in nodes[system].streams]
        names += [name for each in self.description.conditions for name in self.fuser(each).side_information_.streams]
        return [*(name for name in dict.fromkeys(names) if name in nodes), "landmarks"]

    def warn_if_unchecked(self) -> None:
        if not self.knows_its_training and not self.description.place:
            warnings.warn(
                f"{self.folder} has no record of its training audio, so it accepts strangers on audio unlike that. "
                "It must be exported again to be checked",
                stacklevel=4,
            )

    def recording(self, audio: Audio, channel: str | None) -> Recording:
        return Recording(NewSide(audio, channel, self.description.words), self.extractors)

    def heard_gender(self, sides: Sequence[Side]) -> str:
        known = self.description.genders
        return known[int(np.sum([side["gender"] for side in sides], axis=0).argmax()) if len(known) > 1 else 0]

    def by_weight(self, condition: str) -> list[str]:
        """A condition's systems, those that the combiner relies on most first."""
        fuser, systems = self.fuser(condition), self.description.conditions[condition].systems
        if not isinstance(fuser, LinearCombiner):
            return systems
        return sorted(systems, key=lambda name: -fuser.shared_weights_[fuser.systems_.index(name)])

    def models_of(self, name: str) -> tuple[Model, dict[str, Model]]:
        """A node's own model, and those that it names."""
        node = self.description.nodes[name]
        return self.trained(name) if node.trains else {}, {other: self.trained(other) for other in node.models}

    def _trained(self, name: str) -> Model:
        return with_rank_tables_of_version_3(load_model(layout.model_path(self.folder, name)))

    def _subsystem(self, name: str) -> Subsystem:
        return Subsystem(self.description.nodes[name].build(), *self.models_of(name), self.description.test_kinds)

    def _cohort(self, system: str, kind: str, gender: str) -> list[Vector]:
        if not self.subsystem(system).backend.needs_cohort_models:
            return []
        return list(load_cohort(layout.cohort_path(self.folder, system, gender, kind))[0].values())

    def _impostors(self, system: str, gender: str) -> list[list[KeptSide]]:
        """For each kind of test."""
        kinds = self.subsystem(system).test_kinds
        return [load_sides(layout.impostors_path(self.folder, system, gender, kind)) for kind in kinds]

    def _adaptation(self, system: str) -> Adaptation:
        place = self.description.place
        assert place
        fitted = load_cohort(layout.place_path(self.folder, f"systems/{system}"))[0]
        cohorts = partial(self.cohort, system, self.cohort_kind(system, place.enrolment))
        return Adaptation(self.subsystem(system), fitted, self.place_sides, cohorts, place.test)

    def cohort_kind(self, system: str, wanted: str) -> str:
        """The kind of enrolment nearest to `wanted` of those in which the system has weight, and so a cohort."""
        seconds = self.description.enrolment_seconds
        kinds = [each.enrolment for each in self.description.conditions.values() if system in each.systems]
        return layout.nearest({kind: seconds[kind] for kind in kinds}, seconds[wanted])


class _Extractors(Mapping[str, Callable[[Side], Array]]):
    """Each is built on first use, so a verification loads only what its condition's subsystems read."""

    def __init__(self, model: ExportedModel) -> None:
        self._nodes = model.description.nodes
        self._built = cache(lambda name: self._nodes[name].extractor(*model.models_of(name)))

    def __getitem__(self, name: str) -> Callable[[Side], Array]:
        return self._built(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._nodes)

    def __len__(self) -> int:
        return len(self._nodes)
