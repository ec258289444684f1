"""Combiners and calibration, as scikit-learn-style estimators.

A combiner is the one `Combiner` subclass of a module in `combiners/`, and the module's name is its method.
"""

from srefuse.fusion.base import Combiner, Inputs, LinearCombiner
from srefuse.fusion.calibration import Calibration, calibrate
from srefuse.fusion.registry import combiner, combiner_class, load_fuser, methods, save_fuser

__all__ = [
    "Calibration",
    "Combiner",
    "Inputs",
    "LinearCombiner",
    "calibrate",
    "combiner",
    "combiner_class",
    "load_fuser",
    "methods",
    "save_fuser",
]
