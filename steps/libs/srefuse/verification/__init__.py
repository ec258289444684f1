"""Enrolling and verifying new speakers with the models of a finished run."""

from srefuse.verification.verifier import Verdict, Verifier

__all__ = ["Verdict", "Verifier"]
