"""Enrolling and verifying new speakers with the models of a finished run."""
