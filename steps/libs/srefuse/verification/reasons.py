"""What a user is told when a trial has no verdict."""

from srefuse.errors import InputError
from srefuse.verification.gallery import Standing
from srefuse.verification.model import ExportedModel

ADVICE = "`srefuse adapt MODEL NEW_MODEL AUDIO...` fits the model to it, from about 70 unlabelled recordings"


class UnfamiliarAudioError(InputError):
    """There is no verdict, because the model does not know audio like this."""


def no_verdict(model: ExportedModel, standing: int) -> str:
    if standing == Standing.ALL_SHARED:
        return "nearly all of the test's sound is also in the enrolment, so too little of it is evidence"
    known = "trained on"
    if place := model.description.place:
        genders = f" (voices of gender {place.genders[0]})" * (len(place.genders) < len(model.description.genders))
        known = f"trained on or adapted to{genders}"
    if standing == Standing.UNFAMILIAR:
        return f"the audio is unlike what the model was {known}, so strangers would sound alike. {ADVICE}"
    return f"the audio is somewhat unlike what the model was {known}, and the match too weak to trust on it. {ADVICE}"


def error_for(model: ExportedModel, standing: int, title: str) -> InputError:
    kind = InputError if standing == Standing.ALL_SHARED else UnfamiliarAudioError
    return kind(f"no verdict on {title}: {no_verdict(model, standing)}")
