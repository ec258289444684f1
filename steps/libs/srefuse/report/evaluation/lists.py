"""The trial lists that get a row of figures: a key or each of its tracks, and each group within them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from srefuse.arrays import Mask, Vector
from srefuse.errors import InputError
from srefuse.files.scores import Trials
from srefuse.numerics.metrics import Costs, equal_weights
from srefuse.report.evaluation.groups import EMPTY, Grouper, Groups, crossed, key_column, short_titles

MAX_GROUPS = 10_000


@dataclass(frozen=True, eq=False)
class Track:
    """Trials that share their operating points and their partitions."""

    key: Trials
    points: tuple[Costs, ...]
    equalised: tuple[str, ...] = ()  # what the partitions are named by
    partitions: Vector | None = None  # (trials,), numbers
    title: tuple[str, str] = (
        "",
        "",
    )  # where a key has several tracks: the column that parts them, and this one's value
    notes: tuple[str, ...] = ()
    targets_only: str = ""  # a column that parts only the targets, so each of its groups has all non-targets


@dataclass(frozen=True, eq=False)
class TrialList:
    """A whole track, or the trials of one group in it."""

    track: Track
    rows: Vector | slice  # in the track's key
    by: str = ""
    group: str = ""
    note: str = ""

    @cached_property
    def is_target(self) -> Mask:
        return self.track.key.values[self.rows] == 1

    @property
    def is_whole(self) -> bool:
        return isinstance(self.rows, slice)

    @property
    def has_both_labels(self) -> bool:
        return bool(self.is_target.any() and not self.is_target.all())

    @property
    def partitions(self) -> Vector | None:
        return None if self.track.partitions is None else self.track.partitions[self.rows]

    @cached_property
    def weights(self) -> Vector | None:
        return None if self.partitions is None else equal_weights(self.partitions, self.is_target)


def whole_track(key: Trials, points: tuple[Costs, ...], equalised: Sequence[str], grouper: Grouper) -> Track:
    """The track that holds all of a key, at the user's own operating points and partitions."""
    columns = [grouper.groups(key, name) for name in equalised]
    for name, groups in zip(equalised, columns, strict=True):
        if EMPTY in groups.names:
            raise InputError(f"{key.path} line {key.lines[groups.named(EMPTY).argmax()]}: the trial has no {name}")
    if not columns:
        return Track(key, points)
    partitions = reduce(crossed, columns)
    return Track(key, points, tuple(short_titles(equalised)), partitions.numbers, notes=(partitions.note,))


def trial_lists(track: Track, by: dict[str, Groups]) -> Iterator[TrialList]:
    """The whole track, then each group."""
    column, value = track.title
    yield TrialList(track, slice(None), column, value)
    unparted = key_column(track.key, track.targets_only) if track.targets_only else None
    for name, groups in by.items():
        if len(groups.names) > MAX_GROUPS:
            raise InputError(f"--by {name} makes {len(groups.names):,} groups; the limit is {MAX_GROUPS:,}")
        members = np.split(np.argsort(groups.numbers, kind="stable"), np.cumsum(np.bincount(groups.numbers))[:-1])
        note = groups.note
        if unparted and unparted.names == groups.names and np.array_equal(unparted.numbers, groups.numbers):
            members = [np.union1d(rows, np.flatnonzero(~track.key.is_target)) for rows in members]
            note = f"Each group by {name} has all the non-targets, as in NIST's scorer."
        for group, rows in zip(groups.names, members, strict=True):
            yield TrialList(
                track, rows, *((f"{column},{name}", f"{value}, {group}") if column else (name, group)), note
            )
