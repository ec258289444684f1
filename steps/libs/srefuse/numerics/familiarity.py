"""How unlike a set of recordings a new one is, by the Mahalanobis distance of its long-term spectrum."""

import numpy as np

from srefuse.arrays import Mask, Matrix, Model, Vector

PRIOR_SIDES = 10  # how strongly a covariance is held towards its diagonal
FOLDS = 10
MIN_DEVIATION = 0.08  # of the log distance, which a handful of speakers would understate
UNFAMILIAR, RAMP = 2.5, 0.6  # deviations of the log distance: where familiarity is a half, and the width of its fall


def long_term_spectrum(log_energies: Matrix, is_speech: Mask, is_pause: Mask) -> Matrix:
    """Two rows: a description of the recording, and half the difference between those of its two halves.

    The description has, for each band, the speech's mean, deviation and rate of change, and the pauses' mean. It does
    not depend on the recording's level. The second row shows how much of it is chance.
    """
    speech, pauses = log_energies[is_speech], log_energies[is_pause]
    changes = np.abs(np.diff(speech, axis=0))

    def describe(speech: Matrix, changes: Matrix, pauses: Matrix) -> Vector:
        mean = speech.mean(axis=0)
        spreads = np.log(np.concatenate([speech.std(axis=0), changes.mean(axis=0)]) + 1e-3)
        return np.concatenate([mean - mean.mean(), spreads, pauses.mean(axis=0) - mean])

    first, second = map(describe, *(np.array_split(frames, 2) for frames in (speech, changes, pauses)))
    return np.array([describe(speech, changes, pauses), (first - second) / 2])


def fit_familiarity(spectra: Matrix, seconds: Vector, speakers: Vector) -> Model:
    """spectra: (sides, 2, values). The usual distance is that of speakers who were held out."""
    speakers = np.unique(speakers, return_inverse=True)[1]
    folds = speakers % FOLDS if speakers.any() else np.arange(len(speakers)) % FOLDS
    held_out = np.concatenate(
        [
            _log_distances(_fit(spectra[~out], seconds[~out]), spectra[out, 0], seconds[out])
            for out in (folds == fold for fold in np.unique(folds))
        ]
    )
    usual = np.array([held_out.mean(), max(held_out.std(), MIN_DEVIATION)])
    return _fit(spectra, seconds) | {"usual": usual, "speakers": np.array(speakers.max() + 1)}


def familiarity(model: Model, spectrum: Matrix, seconds: float) -> Vector:
    """[1 for familiar audio, falling to 0; its log distance, in deviations above the usual one]"""
    mean, deviation = model["usual"]
    distance = (_log_distances(model, spectrum[:1], np.array([seconds]))[0] - mean) / deviation
    return np.array([familiarity_at(distance), distance])


def familiarity_at(distances: Vector) -> Vector:
    """1 up to the usual distances, and 0 well beyond them."""
    return np.clip(0.5 + (UNFAMILIAR - distances) / RAMP, 0, 1)


def _fit(spectra: Matrix, seconds: Vector) -> Model:
    """Axes on which the recordings have unit variance, with the variance that one second of speech adds on each."""
    values, chance = spectra[:, 0].astype(np.float64), spectra[:, 1] * np.sqrt(seconds)[:, None]
    mean = values.mean(axis=0)
    shrinkage = PRIOR_SIDES / (PRIOR_SIDES + len(values))

    def covariance(rows: Matrix) -> Matrix:
        full = rows.T @ rows / len(rows)
        return (1 - shrinkage) * full + shrinkage * np.diag(full.diagonal() + 1e-6)

    whitening = np.linalg.inv(np.linalg.cholesky(covariance(values - mean)))
    variances, turn = np.linalg.eigh(whitening @ covariance(chance) @ whitening.T)
    return {"mean": mean, "axes": turn.T @ whitening, "chance": variances, "shortness": np.mean(1 / seconds)}


def _log_distances(model: Model, values: Matrix, seconds: Vector) -> Vector:
    """A short recording is allowed what chance adds to its distance."""
    variances = 1 + np.maximum(1 / seconds - model["shortness"], 0)[:, None] * model["chance"]
    return 0.5 * np.log(np.mean(((values - model["mean"]) @ model["axes"].T) ** 2 / variances, axis=1) + 1e-12)
