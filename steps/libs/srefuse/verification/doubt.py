"""How far a ratio can be trusted, given how unlike the model's audio the recordings are.

Strangers who share an unknown microphone score too high, by more the stranger it is. A trial's *doubt* is the most
that this may add to its ratio. An acceptance must clear the threshold by that much. Infinite doubt allows no verdict.
"""

from collections.abc import Sequence

import numpy as np

from srefuse.arrays import Mask, Vector
from srefuse.numerics.familiarity import familiarity
from srefuse.verification.model import ExportedModel
from srefuse.verification.recordings import Recording
from srefuse.verification.speakers import Speaker

# Distances are those of numerics/familiarity.py, in deviations.
MAX_DISTANCE = 2.2  # the mean of a trial's two sides
DOUBT_PER_DEVIATION = 5.0
EARLIEST_ONSET, LATEST_ONSET = -0.5, 1.0


def trained_doubt(model: ExportedModel, speakers: Vector, tests: Vector) -> Vector:
    """From the distances to the training audio of each trial's speaker and test."""
    # Few speakers differ so widely that other places' audio lies among them, so doubt must then begin sooner.
    onset = np.clip(0.75 * np.log2(model.trained("familiarity")["speakers"] / 64), EARLIEST_ONSET, LATEST_ONSET)
    distance = (speakers + tests) / 2
    return np.where(distance > MAX_DISTANCE, np.inf, DOUBT_PER_DEVIATION * np.maximum(distance - onset, 0))


def is_unknown_to(model: ExportedModel, speaker: Speaker) -> bool:
    """Whether the speaker's audio is clearly of a sort on which the model has no way to give a verdict."""
    has_fallback = any(model.fuser(name).fallback_systems_ for name in model.description.offered(speaker.kind))
    is_checked = model.knows_its_training and not model.description.place and not has_fallback
    return is_checked and speaker.arrays["stream/familiarity"][0] == 0


def place_doubt(model: ExportedModel, tests: Sequence[Recording]) -> tuple[Mask, Vector]:
    """Which tests are from the place that the model was adapted to, and the doubt of each.

    Enrolments need not be: each speaker's score against local impostors has been measured.
    """
    assert model.description.place
    rows = [familiarity(model.place_familiarity, test["long_term_spectrum"], test.speech_seconds) for test in tests]
    weight, distance = np.array(rows).T
    has_peers = [model.heard_gender([test]) in model.description.place.genders for test in tests]
    return (weight > 0) & has_peers, DOUBT_PER_DEVIATION * np.maximum(distance - LATEST_ONSET, 0)
