"""A finished run's models on new audio: enrolling, verifying, identifying, scoring lists and adapting."""

from srefuse.verification.reasons import UnfamiliarAudioError
from srefuse.verification.verifier import Identification, Verdict, Verifier

__all__ = ["Identification", "UnfamiliarAudioError", "Verdict", "Verifier"]
