"""One vector a recording, as a subsystem's back end sees it."""

import warnings
from collections.abc import Sequence

import numpy as np

from srefuse.arrays import Matrix
from srefuse.backends._transforms import unit_length
from srefuse.errors import InputError, unknown
from srefuse.kinds.base import Side
from srefuse.numerics.subspaces import principal_axes
from srefuse.verification.model import ExportedModel

COSINE_KINDS = ("cosine", "plda")  # back ends whose vectors a cosine can compare, the better first
EVENED_AXES = 20  # chosen on LibriTel's dev
MIN_TO_SWITCH = 5  # recordings. One odd file in a loop over many must not get a vector of another system


class Embedder:
    """Unless a system is named, it uses the one that the combiner relies on most for audio like that given."""

    def __init__(self, model: ExportedModel, system: str | None = None) -> None:
        description = model.description
        longest = max(
            description.conditions, key=lambda name: description.test_seconds[description.conditions[name].test]
        )
        ranked = dict.fromkeys([*model.by_weight(longest), *description.systems])
        offered = [name for kind in COSINE_KINDS for name in ranked if description.nodes[name].kind == kind]
        self._enrolment = description.conditions[longest].enrolment
        if not offered:
            raise InputError(
                f"{model.folder} has no subsystem of the kind cosine or plda, whose vectors can be written"
            )
        if system and system not in offered:
            raise unknown("system with vectors", system, offered)
        self.model, self.system = model, system or offered[0]
        portable = [name for name in model.fuser(longest).fallback_systems_ if name in offered]
        self._portable = portable[0] if portable and not system else None
        self._is_checked = model.knows_its_training and not description.place and self.system not in portable
        own = [stream for name in (self.system, *portable) for stream in description.nodes[name].streams]
        self.streams = [*own, "familiarity"] if self._is_checked else own

    def vectors(self, sides: Sequence[Side]) -> Matrix:
        """(sides, dimensions), each of length 1. An adapted model centres them on its place."""
        if self._is_checked and np.mean([side["familiarity"][0] for side in sides]) < 0.5:
            if self._portable and len(sides) >= MIN_TO_SWITCH:
                self.system = self._portable
            else:
                way_out = f"name the system {self._portable}" if self._portable else "`srefuse adapt` mends that"
                message = f"the audio is unlike what the model was trained on, so all vectors lean one way: {way_out}"
                warnings.warn(message, stacklevel=3)
        centre = self._transformed(self.model.place_sides).mean(axis=0) if self.model.description.place else 0
        return unit_length(self._transformed(sides) - centre)

    def _transformed(self, sides: Sequence[Side]) -> Matrix:
        backend = self.model.description.nodes[self.system].build()
        vectors, rows = backend.transformed(sides, self.model.trained(self.system))
        if len(rows) < len(sides) or not isinstance(vectors, np.ndarray):
            raise InputError(f"'{self.system}' does not give a dense vector for every recording of speech")
        return unit_length(self._evened(unit_length(vectors)))

    def _evened(self, vectors: Matrix) -> Matrix:
        """Shrink the axes on which the cohort varies most, such as gender, as its score normalisation would."""
        subsystem, description = self.model.subsystem(self.system), self.model.description
        if description.nodes[self.system].kind != "cosine" or not subsystem.backend.needs_cohort_models:
            return vectors
        kind = self.model.cohort_kind(self.system, self._enrolment)
        members = [own for gender in description.genders for own in self.model.cohort(self.system, kind, gender)]
        cohort = np.array([own[-vectors.shape[1] :] for own in members if len(own)])
        axes, variances = principal_axes(cohort, min(EVENED_AXES, min(cohort.shape) // 10) + 1)
        return vectors - ((vectors @ axes.T) * (1 - np.sqrt(variances[-1] / variances))) @ axes
