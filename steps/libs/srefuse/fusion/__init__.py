"""Combiners and calibration."""
