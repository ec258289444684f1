"""A subsystem's scores in a new place, normalised again by unlabelled recordings from there.

All recordings of a place share what sets it apart from the training data, which raises every score. The local
recordings show by how much: for a speaker when they are tested against them, and for a test when they are enrolled.
Only scores are read, so any back end can be adapted, and enrolled models stay as they are.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from srefuse.arrays import RATE, Matrix, Model, Vector
from srefuse.backends._subsystem import Bank, Subsystem
from srefuse.backends.base import Enrolment
from srefuse.errors import InputError
from srefuse.kinds.base import LabelledSide, Side

MIN_RECORDINGS, MAX_RECORDINGS = 20, 300  # every test is scored against each of them
MAX_A_SPEAKER = 8  # labelled recordings that are used, where there are too many in all
MIN_VOICES = 8
MIN_OF_GENDER = 5  # recordings. With fewer, all voices of that gender would sound alike
MIN_PITCH_SPREAD = 0.06  # the deviation of the recordings' log pitch, which is higher among even a few voices
OUTLIER = 4.0  # robust deviations. A local recording that scores higher is taken to be of the same voice
NORMAL_10_TO_35 = 0.9  # deviations between those percentiles of a normal distribution
SAME_VOICE = 2.5  # deviations of an impostor's score, by which two recordings of one voice exceed the rest

Cohorts = Callable[[str], Sequence[Vector]]  # a gender's cohort models


def sample_of(count: int, labels: Sequence[str] | None = None) -> list[int]:
    """The recordings to use. Of too many, a random choice of speakers is taken, with several recordings of each."""
    if count <= MAX_RECORDINGS:
        return list(range(count))
    by_speaker = defaultdict(list)
    for index in np.random.default_rng(0).permutation(count).tolist():
        by_speaker[labels[index] if labels else index].append(index)
    chosen = [index for own in by_speaker.values() for index in own[:MAX_A_SPEAKER]]
    return sorted(chosen[:MAX_RECORDINGS])


def fit_adaptation(
    subsystem: Subsystem,
    sides: Sequence[Side],
    genders: Sequence[str],
    cohorts: Cohorts,
    impostors: Callable[[str], Sequence[Sequence[LabelledSide]]],
    test_kind: str,
) -> Model:
    """Enrol each local recording, and score them all against each other."""
    model: Model = {"genders": np.array(genders)}
    for gender in sorted(set(genders)):
        rows = [row for row, own in enumerate(genders) if own == gender]
        enrolled = subsystem.enroll([Enrolment([sides[row]], gender) for row in rows], impostors(gender))
        model |= {f"enrolled/{row}": vector for row, vector in zip(rows, enrolled, strict=True)}
    scores = _LocalModels(subsystem, model, cohorts).score(sides, test_kind)
    np.fill_diagonal(scores, 0)
    return model | {"scores": scores}


class Adaptation:
    """`test_kind` is the kind of test that the local recordings are."""

    def __init__(
        self, subsystem: Subsystem, model: Model, sides: Sequence[Side], cohorts: Cohorts, test_kind: str
    ) -> None:
        self.sides, self.test_kind = sides, test_kind
        self.genders = covered_genders(model["genders"].tolist())
        self._models = _LocalModels(subsystem, model, cohorts)
        as_models, as_tests = (_statistics(scores)[:, 0] for scores in (model["scores"], model["scores"].T))
        self.mean = float(np.nanmean(as_models))
        self._as_models, self._as_tests = np.nan_to_num(as_models - self.mean), np.nan_to_num(as_tests - self.mean)

    def of_speakers(self, bank: Bank) -> list[Matrix]:
        """For each of the bank's groups, each speaker's [mean, deviation] against the local recordings."""
        return [_statistics(scores, self._as_tests) for scores in bank.score(self.sides, self.test_kind)]

    def of_tests(self, tests: Sequence[Side], kind: str) -> Matrix:
        """Each test's [mean, deviation] against the local recordings."""
        return _statistics(self._models.score(tests, kind).T, self._as_models)

    def apply(self, scores: Vector, speakers: Matrix, tests: Matrix, impostors: Sequence[float]) -> Vector:
        """The trials' scores, moved so that local impostors score as `impostors` (mean, deviation) did in training.

        That is the scale for which the combiner was calibrated. speakers, tests: each trial's statistics.
        """
        mean, deviation = impostors
        speaker, test, usual = speakers[:, 0] - mean, tests[:, 0] - mean, self.mean - mean
        # Where the place's effect is large, the two sides' shares of it multiply. Where it is small, they add.
        effect = speaker + test - usual + (speaker - usual) * (test - usual) * usual / (usual**2 + deviation**2)
        adapted = mean + deviation * (scores - mean - effect) / np.maximum(speakers[:, 1], tests[:, 1])
        return np.where(scores == 0, 0, np.nan_to_num(adapted))


def impostor_statistics(scores: Vector, labels: Vector) -> tuple[float, float]:
    """The mean and deviation of the non-target trials' scores, which `Adaptation.apply` restores."""
    return float(scores[labels == 0].mean()), float(scores[labels == 0].std())


def find_voices(scores: Matrix, deviation: float) -> Vector:
    """A number for each recording's voice, from an adaptation's scores and an impostor's deviation in training."""
    from scipy.cluster.hierarchy import fcluster, linkage

    known = np.ma.masked_equal(scores, 0)
    excess = (known - known.mean(axis=0) - known.mean(axis=1)[:, None] + known.mean()).filled(0) / deviation
    likeness = ((excess + excess.T) / 2)[np.triu_indices(len(scores), 1)]
    # Strangers may spread more widely here than in training. The low scores show that, as they are all strangers'.
    likeness /= max(np.ptp(np.quantile(likeness, [0.1, 0.35])) / NORMAL_10_TO_35, 1)
    top = max(likeness.max(), SAME_VOICE)
    return fcluster(linkage(top - likeness, "average"), top - SAME_VOICE, "distance")


def require_recordings(count: int) -> None:
    if count < MIN_RECORDINGS:
        raise InputError(
            f"adaptation needs at least {MIN_RECORDINGS} recordings of speech, of many voices, and has {count}"
        )


def covered_genders(genders: Sequence[str]) -> list[str]:
    return sorted(gender for gender, count in Counter(genders).items() if count >= MIN_OF_GENDER)


def require_voices(voices: Vector, sides: Sequence[Side]) -> None:
    """A voice counts for less if others have many more recordings."""
    shares = np.unique(voices, return_counts=True)[1] / len(voices)
    if (count := 1 / (shares @ shares) if _pitches_differ(sides) else 1) < MIN_VOICES:
        raise InputError(
            f"the {len(voices)} recordings sound like about {count:.0f} voice(s), and adaptation needs at least "
            f"{MIN_VOICES}, or it would take those voices for the place. Add recordings of other people"
        )


def _pitches_differ(sides: Sequence[Side]) -> bool:
    """Scores cannot show that all recordings are of one voice, since that looks just like a shared microphone."""
    from srefuse.numerics.pitch import LOG_PITCH, VOICING, track_pitch

    pitches = []
    for side in sides[:: -(-len(sides) // MIN_RECORDINGS)]:
        track = track_pitch(side.samples()[: 60 * RATE], 55, 450, 0.42)
        pitches.append(np.median(track[track[:, VOICING] >= np.median(track[:, VOICING]), LOG_PITCH]))
    return bool(np.std(pitches) >= MIN_PITCH_SPREAD)


class _LocalModels:
    def __init__(self, subsystem: Subsystem, model: Model, cohorts: Cohorts) -> None:
        self.genders, self.banks = model["genders"], {}
        for gender in np.unique(self.genders).tolist():
            enrolled = [model[f"enrolled/{row}"] for row in np.flatnonzero(self.genders == gender)]
            self.banks[gender] = Bank(subsystem, [(enrolled, cohorts(gender))], gender, stacked=True)

    def score(self, tests: Sequence[Side], kind: str) -> Matrix:
        scores = np.zeros((len(self.genders), len(tests)))
        for gender, bank in self.banks.items():
            (scores[self.genders == gender],) = bank.score(tests, kind)
        return scores


def _statistics(scores: Matrix, column_effects: Vector | float = 0.0) -> Matrix:
    """[mean, deviation] of each row, without scores of 0, which are no evidence, or outliers. NaN if too few remain."""
    values = np.where(scores == 0, np.nan, scores - column_effects)
    middle = _row_medians(values)
    is_used = values <= middle + OUTLIER * 1.48 * _row_medians(np.abs(values - middle))
    count = np.where(is_used.sum(axis=1) >= MIN_VOICES, is_used.sum(axis=1), np.nan)
    mean = values.sum(axis=1, where=is_used) / count
    deviation = np.sqrt(np.square(values - mean[:, None]).sum(axis=1, where=is_used) / count)
    return np.column_stack([mean, np.where(deviation > 0, deviation, np.nan)])


def _row_medians(values: Matrix) -> Matrix:
    """(rows, 1). np.nanmedian would loop over the rows in Python, and warn of those that hold no number."""
    middle = (~np.isnan(values)).sum(axis=1, keepdims=True) // 2
    return np.take_along_axis(np.sort(values, axis=1), middle, axis=1)  # NaN sorts last
