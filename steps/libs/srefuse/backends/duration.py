"""Adapted GMMs of the durations within each phone or word (Ferrer et al. 2003).

Every common unit has a GMM, and a second for its occurrences before a pause. A token is scored by the most specific
model that the speaker had enough examples to adapt, and is left out if there is none.
"""

from collections.abc import Iterator, Sequence
from typing import ClassVar, Literal, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from srefuse.arrays import Array, Mask, Matrix, Model, Vector
from srefuse.backends.base import Backend, Enrolment
from srefuse.kinds._alignment import PHONES, Alignment
from srefuse.kinds.base import Count, Models, Positive, Side, Stream, Training
from srefuse.numerics.gmm import Gmm, components_for, expand, train_gmm
from srefuse.numerics.gmm_scoring import ModelBank

MAX_PHONES = 11  # of a word; so many digits in base len(PHONES) fit a 64-bit code
MAX_TRAINING_TOKENS = 20_000  # of one unit
MAX_TRAINING_SIDES = 2_000
EM_STEPS = 8


class Tokens(NamedTuple):
    """A row for each phone or word that was spoken."""

    unit: Vector  # its phones, as digits in base len(PHONES)
    before_pause: Mask
    frames: Matrix  # of each of its states or phones, then zeros
    owner: Vector  # which side, or which speaker

    def groups(self) -> Iterator[tuple[int, "Tokens"]]:
        """Each unit's tokens, without the padding."""
        order = np.argsort(self.unit, kind="stable")
        units, starts = np.unique(self.unit[order], return_index=True)
        for unit, rows in zip(units.tolist(), np.split(order, starts[1:]), strict=False):
            frames = self.frames[rows, : np.count_nonzero(self.frames[rows[0]])]
            yield unit, Tokens(self.unit[rows], self.before_pause[rows], frames, self.owner[rows])

    def contexts(self, unit: int) -> Iterator[tuple[int, "Tokens"]]:
        """The tokens of the unit's own model, then those of its model before a pause, whose key is negative."""
        yield unit, self
        yield -unit, Tokens(*(field[self.before_pause] for field in self))


class Duration(Backend, frozen=True):
    family: ClassVar[str] = "gmm"

    alignment: Stream
    unit: Literal["state", "phone", "word"]
    components: Count
    max_units: Count
    min_background: Count  # examples, for a unit to have a model
    min_enrolment: Count  # examples, for a speaker's model of a unit to be used
    pause: Positive  # in frames
    relevance: Positive
    variance_floor: Positive  # of the log duration: durations are whole numbers, on which a Gaussian would collapse

    def tokens(self, owners: Sequence[Sequence[Side]]) -> Tokens:
        parts = [self._side_tokens(side, owner) for owner, sides in enumerate(owners) for side in sides]
        return Tokens(*map(np.concatenate, zip(*parts, strict=True)))

    def _side_tokens(self, side: Side, owner: int) -> Tokens:
        phones = Alignment.unpack(side[self.alignment])
        pause_follows = np.append((phones.is_silence & (phones.frames >= self.pause))[1:], False)
        spoken = np.flatnonzero(phones.in_word)
        if self.unit != "word":
            frames = phones.state_frames if self.unit == "state" else phones.frames[:, None]
            return Tokens(phones.phone[spoken], pause_follows[spoken], frames[spoken], np.full(len(spoken), owner))
        _, first, length = np.unique(phones.word[spoken], return_index=True, return_counts=True)
        first, length = spoken[first[length <= MAX_PHONES]], length[length <= MAX_PHONES]
        is_inside = np.arange(MAX_PHONES) < length[:, None]
        rows = (first[:, None] + np.arange(MAX_PHONES)) * is_inside
        units = (phones.phone[rows] * is_inside) @ len(PHONES) ** np.arange(MAX_PHONES)
        return Tokens(
            units, pause_follows[first + length - 1], phones.frames[rows] * is_inside, np.full(len(rows), owner)
        )

    def train(self, data: Training) -> Model:
        rng = np.random.default_rng(0)
        tokens = self.tokens([[data.sides[i] for i in rng.permutation(len(data.sides))[:MAX_TRAINING_SIDES]]])
        commonest = sorted(tokens.groups(), key=lambda group: -len(group[1].unit))[: self.max_units]
        keys, model = [], {}
        for key, examples in (context for unit, group in commonest for context in group.contexts(unit)):
            if len(examples.frames) >= self.min_background:
                values = _logs(examples.frames[:MAX_TRAINING_TOKENS])
                gmm = train_gmm(values, components_for(len(values), self.components), EM_STEPS, self.variance_floor)
                # One array a unit, since a model of a thousand words is otherwise slow to open.
                model[str(key)] = np.column_stack([gmm.weights, gmm.means, gmm.variances])
                keys.append(key)
        if not keys:
            data.note(f"no {self.unit} unit occurs {self.min_background} times, so no trial gets evidence")
        return model | {"keys": np.array(keys, np.int64)}

    def scorer(self, model: Model, models: Models) -> "DurationScorer":
        return DurationScorer(self, model)


class DurationScorer:
    """A speaker's model holds, for each component of each unit, its count of examples and then its mean's offset.

    Weights are adapted too: components sit on whole numbers of frames, so their weights say more than their means.
    """

    def __init__(self, settings: Duration, model: Model) -> None:
        self.settings, self.size = settings, 0
        self.units: dict[int, tuple[Gmm, slice]] = {}
        for key in model["keys"].tolist():
            means, variances = np.hsplit(model[str(key)][:, 1:], 2)
            gmm = Gmm(model[str(key)][:, 0], means, variances)
            self.units[key] = gmm, slice(self.size, self.size + gmm.weights.size + gmm.means.size)
            self.size = self.units[key][1].stop

    def enroll(self, enrolments: Sequence[Enrolment]) -> list[Vector]:
        speakers = np.zeros((len(enrolments), self.size), np.float32)
        has_evidence = np.zeros(len(enrolments), bool)
        for unit, group in self.settings.tokens([enrolment.sides for enrolment in enrolments]).groups():
            for key, examples in group.contexts(unit) if unit in self.units else ():
                if key not in self.units or len(examples.owner) == 0:
                    continue
                gmm, columns = self.units[key]
                expanded = expand(_logs(examples.frames))
                joint = expanded @ gmm.coefficients.T
                posteriors = np.exp(joint - joint.max(axis=1, keepdims=True))
                posteriors /= posteriors.sum(axis=1, keepdims=True)
                owners, starts, seen = np.unique(examples.owner, return_index=True, return_counts=True)
                moments = np.add.reduceat(posteriors[:, :, None] * expanded[:, None, : 1 + gmm.means.shape[1]], starts)
                # The speakers' components stand end to end, so that one call adapts them all.
                copies = Gmm.from_model(
                    {name: np.concatenate([part] * len(owners)) for name, part in gmm.to_model().items()}
                )
                moments = moments.reshape(len(copies.weights), -1)
                offsets = copies.mean_offsets(moments[:, 0], moments[:, 1:], self.settings.relevance)
                speakers[owners, columns] = np.column_stack([moments[:, 0], offsets]).reshape(len(owners), -1)
                has_evidence[owners[seen >= self.settings.min_enrolment]] = True
        return [speaker if usable else speaker[:0] for speaker, usable in zip(speakers, has_evidence, strict=True)]

    def score(self, models: Sequence[Vector], tests: Sequence[Side], gender: str) -> Matrix:
        speakers = np.stack(models)
        totals, scored = np.zeros((2, len(tests), len(models)), np.float32)
        for unit, group in self.settings.tokens([[test] for test in tests]).groups():
            if unit not in self.units:
                continue
            # Durations repeat, so each distinct token is scored once.
            distinct, which = np.unique(
                np.column_stack([group.before_pause, group.frames]), axis=0, return_inverse=True
            )
            ratios, is_scored = np.zeros((2, len(distinct), len(models)), np.float32)
            for key, first in ((unit, 0), (-unit, np.searchsorted(distinct[:, 0], 1))):
                if key in self.units and first < len(distinct):
                    gmm, columns = self.units[key]
                    adapted, bank = self._bank(gmm, speakers[:, columns].reshape(len(models), len(gmm.weights), -1))
                    if len(adapted):
                        values = _logs(distinct[first:, 1:])
                        ratios[first:, adapted] = bank.frame_log_ratios(values, len(gmm.weights))
                        is_scored[first:, adapted] = 1
            owners, row = np.unique(group.owner, return_inverse=True)
            counts = csr_array((np.ones(len(row), np.float32), (row, which.ravel())))
            totals[owners] += counts @ ratios
            scored[owners] += counts @ is_scored
        return (totals / np.where(scored > 0, scored, np.nan)).T

    def _bank(self, gmm: Gmm, speakers: Array) -> tuple[Vector, ModelBank]:
        """Which speakers have a model of the unit, and those models."""
        adapted = np.flatnonzero(speakers[:, :, 0].sum(axis=1).round() >= self.settings.min_enrolment)
        counts, prior = speakers[adapted, :, 0], self.settings.relevance * len(gmm.weights)
        weights = (counts + prior * gmm.weights) / (counts.sum(axis=1, keepdims=True) + prior)
        return adapted, ModelBank(gmm, speakers[adapted, :, 1:], np.log(weights / gmm.weights))


def _logs(frames: Matrix) -> Matrix:
    return np.log(frames, dtype=np.float32)
