"""Numerical code: arrays in, arrays out. Nothing here reads a file."""
