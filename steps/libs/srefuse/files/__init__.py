"""File formats. Nothing here knows the numerical code."""
