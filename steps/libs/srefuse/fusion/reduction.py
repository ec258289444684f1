"""Another toolkit's raw vectors, brought down to what a combiner reads: stages 7 and 8 for `srefuse fuse`."""

import numpy as np

from srefuse.arrays import Matrix, Model, Vector
from srefuse.errors import InputError
from srefuse.fusion.classes import MAX_VALUES
from srefuse.numerics.clusters import Mixture, train_mixture

MAX_TRAINING_VALUES = 20_000_000  # past this, or past MAX_SIDES, the sides are sampled
MAX_SIDES = 5000
PAPER_COMPONENTS = 3
NUISANCE_AXES = 6


def train_reduction(sides: Matrix, speakers: Vector, clusters: int = 0) -> Model:
    """With `clusters`, SRI05's mixture on the first three principal components of (sides, values).

    Without, the principal axes and those of the variation within speakers, which a few speakers' voices would hide.
    """
    from srefuse.numerics.subspaces import principal_axes, within_speaker  # scipy is slow to import

    known = np.flatnonzero(~np.isnan(sides).any(axis=1))
    rows = known[np.argsort(speakers[known], kind="stable")]
    rows = rows[:: 1 + max(len(rows) // MAX_SIDES, len(rows) * sides.shape[1] // MAX_TRAINING_VALUES)]
    if len(rows) < max(2, 2 * clusters) or not np.ptp(sides[rows], axis=0).any():
        raise InputError("too few of the key's test utterances have different vectors to find classes in")
    mean = sides[rows].mean(axis=0)
    scale = np.abs(sides[rows] - mean).max()
    centred = (sides[rows] - mean) / scale
    if clusters:
        axes = principal_axes(centred, PAPER_COMPONENTS)[0]
        return {"mean": mean, "axes": axes / scale} | train_mixture(centred @ axes.T, clusters)._asdict()
    nuisance = principal_axes(within_speaker(centred, np.unique(speakers[rows], return_inverse=True)[1]), NUISANCE_AXES)
    both = np.vstack([principal_axes(centred, MAX_VALUES - NUISANCE_AXES)[0], nuisance[0]])
    return {"mean": mean, "axes": np.linalg.qr(both.T)[0].T / scale}


def has_clusters(model: Model) -> bool:
    return "weights" in model


def reduced(model: Model, sides: Matrix) -> Matrix:
    """Each side's components or, if the model has clusters, its posteriors. A row of NaNs stays one."""
    if np.isnan(sides).all():
        sides = np.full((len(sides), len(model["mean"])), np.nan)
    if sides.shape[1] != len(model["mean"]):
        raise InputError(f"its vectors have {sides.shape[1]} values, but those of training had {len(model['mean'])}")
    points = (sides - model["mean"]) @ model["axes"].T
    if not has_clusters(model):
        return points
    return Mixture(*(model[name] for name in Mixture._fields)).expect(points)[0]
