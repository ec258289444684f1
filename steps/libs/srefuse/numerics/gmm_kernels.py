"""The compiled loops over frames and Gaussians. `coefficients` are as in `Gmm.coefficients`.

Each loop finishes with a few frames while they are in the processor's cache, so no frames x components array exists.
"""

import numba
import numpy as np

from srefuse.arrays import Array, Matrix, Vector
from srefuse.numerics import lanes
from srefuse.numerics.lanes import LANES, LOWEST, compiled, full, if_above, load, maximum, multiply, store

BLOCK_FRAMES = 96
FRAMES_IN_FLOAT32 = 16384  # that are summed before the sums go to float64
BLOCK_GAUSSIANS = 96


def component_panels(coefficients: Matrix) -> Array:
    """For `moments`. A spare lane is a component that no frame is likely under."""
    panels = lanes.to_panels(coefficients)
    panels[-1, 0, (len(coefficients) - 1) % LANES + 1 :] = LOWEST
    return panels


def moments(
    panels: Array, components: int, frames: Matrix, degree: int, hints: tuple[Matrix, Vector] | None = None
) -> tuple[Matrix, float]:
    """Each component's sum of posterior x [1, frame, frame squared] up to `degree`, and the total log likelihood."""
    frames = _checked(frames, panels.shape[1])
    boosts, labels = hints or (np.zeros((components, 1)), np.zeros(len(frames), np.int64))
    if len(boosts) != components or len(labels) != len(frames) or ((labels < 0) | (labels >= boosts.shape[1])).any():
        raise ValueError("the hints do not fit the frames and the components")
    width, boosts, labels = 1 + degree * frames.shape[1], lanes.to_panels(boosts), labels.astype(np.int64)
    sums, log_likelihood, joint = np.zeros((len(panels), width, LANES)), 0.0, lanes.empty(len(panels), BLOCK_FRAMES)
    for start in range(0, len(frames), FRAMES_IN_FLOAT32):
        part, rows = lanes.zeros(len(panels), width), slice(start, start + FRAMES_IN_FLOAT32)
        log_likelihood += _add_moments(panels, frames[rows], boosts, labels[rows], joint, part)
        sums += part
    return lanes.from_panels(sums, components), log_likelihood


def moments_by_state(panels: Array, size: int, frames: Matrix, states: Vector, degree: int) -> tuple[Matrix, float]:
    """As `moments`, for mixtures of `size` end to end, of which `states` names each frame's. Other frames are left out.

    `panels` has the `component_panels` of each mixture.
    """
    known = np.flatnonzero((states >= 0) & (states < len(panels)))
    own = states[known].astype(np.min_scalar_type(len(panels)))
    frames = _checked(frames[known[np.argsort(own, kind="stable")]], panels.shape[2])
    bounds = np.append(0, np.bincount(own, minlength=len(panels)).cumsum())
    sums, joint = (
        lanes.zeros(*panels.shape[:2], 1 + degree * frames.shape[1]),
        lanes.empty(panels.shape[1], BLOCK_FRAMES),
    )
    log_likelihood = _add_by_state(panels, frames, bounds, lanes.zeros(panels.shape[1], 1), joint, sums)
    by_component = sums[..., :size].transpose(0, 1, 3, 2).reshape(len(sums), -1, sums.shape[2])[:, :size]
    return by_component.astype(np.float64).reshape(-1, sums.shape[2]), log_likelihood


def pruned_moments(panels: Array, components: int, frames: Matrix, degree: int, depth: float) -> tuple[Matrix, float]:
    """As `moments`, without the components that are `depth` nats less likely than a frame's best."""
    frames = _checked(frames, panels.shape[1])
    width, joint = 1 + degree * frames.shape[1], lanes.empty(len(panels), BLOCK_FRAMES // 2)
    sums, log_likelihood = np.zeros((components, width)), 0.0
    for start in range(0, len(frames), FRAMES_IN_FLOAT32):
        part = lanes.zeros(len(panels) * LANES, -(-width // LANES))
        log_likelihood += _add_pruned(panels, frames[start : start + FRAMES_IN_FLOAT32], np.float32(depth), joint, part)
        sums += part.reshape(len(part), -1)[:components, :width]
    return sums, log_likelihood


def top_components(coefficients: Matrix, frames: Matrix, count: int) -> tuple[Matrix, Matrix]:
    """Each frame's best components and their log(weight x density), both (frames, count), best first."""
    frames, shape = _checked(frames, coefficients.shape[1]), (len(frames), min(count, len(coefficients)))
    indices, values = np.empty(shape, np.int64), np.empty(shape, np.float32)
    expanded, joint = lanes.zeros(coefficients.shape[1]), lanes.empty(len(coefficients))
    _top(lanes.as_input(coefficients), frames, expanded, joint, indices, values)
    return indices, values


def best_of_groups(coefficients: Matrix, size: int, frames: Matrix) -> Matrix:
    """(frames, groups): the highest log(weight x density) in each run of `size` components."""
    frames, groups = _checked(frames, coefficients.shape[1]), len(coefficients) // size
    best, joint = np.empty((len(frames), groups), np.float32), lanes.zeros(size * max(BLOCK_GAUSSIANS // size, 1))
    expanded, found = lanes.zeros(coefficients.shape[1]), lanes.empty(groups)
    _best_of_groups(lanes.as_input(coefficients), size, frames, expanded, joint, found, best)
    return best


def _checked(frames: Matrix, width: int) -> Matrix:
    if frames.ndim != 2 or (len(frames) and 1 + 2 * frames.shape[1] != width):
        raise ValueError(f"frames of shape {frames.shape} do not fit Gaussians of {width // 2} dimensions")
    return lanes.as_input(frames).reshape(len(frames), width // 2)


@numba.njit
def _expand(frames: Matrix, expanded: Matrix) -> None:
    dimensions = frames.shape[1]
    for t in range(len(frames)):
        expanded[t, 0] = 1
        for d in range(dimensions):
            expanded[t, np.uint64(1 + d)] = value = frames[t, d]
            expanded[t, np.uint64(1 + dimensions + d)] = value * value


@compiled
def _add_moments(panels: Array, frames: Matrix, boosts: Array, labels: Vector, joint: Array, sums: Array) -> float:
    expanded, log_likelihood = np.ones((BLOCK_FRAMES, panels.shape[1]), np.float32), 0.0
    for start in range(0, len(frames), BLOCK_FRAMES):
        count = min(BLOCK_FRAMES, len(frames) - start)
        _expand(frames[start : start + count], expanded)
        for panel in range(len(panels)):
            multiply(expanded[:count], panels[panel], joint[panel], False)
        for t in range(count):
            peaks, totals, label = full(LOWEST), full(0), labels[start + t]
            for panel in range(len(panels)):
                peaks = maximum(peaks, load(joint, (panel, t)) + load(boosts, (panel, label)))
            peak = lanes.highest(peaks)
            for panel in range(len(panels)):
                posteriors = lanes.exp(load(joint, (panel, t)) + load(boosts, (panel, label)) - peak)
                store(joint, (panel, t), posteriors)
                totals = totals + posteriors
            total = lanes.total(totals)
            log_likelihood += peak + np.log(total)
            share = np.float32(1) / total
            for d in range(sums.shape[1]):  # fewer values than the posteriors, to the same effect
                expanded[t, d] *= share
        for panel in range(len(panels)):
            multiply(expanded[:count, : sums.shape[1]].T, joint[panel], sums[panel], True)
    return log_likelihood


@compiled
def _add_by_state(panels: Array, frames: Matrix, bounds: Vector, no_boosts: Array, joint: Array, sums: Array) -> float:
    labels, log_likelihood = np.zeros(len(frames), np.int64), 0.0
    for state in range(len(panels)):
        own = frames[bounds[state] : bounds[state + 1]]
        log_likelihood += _add_moments(panels[state], own, no_boosts, labels, joint, sums[state])
    return log_likelihood


@compiled
def _add_pruned(panels: Array, frames: Matrix, depth: float, joint: Array, sums: Array) -> float:
    """`sums` has a component's moments side by side in its lanes, so that each frame touches only a few rows."""
    width, log_likelihood = panels.shape[1], 0.0
    expanded = np.zeros((joint.shape[1], width + LANES), np.float32)
    kept, posteriors = np.empty(len(sums), np.uint64), np.zeros(len(sums) + LANES, np.float32)
    for start in range(0, len(frames), len(expanded)):
        count = min(len(expanded), len(frames) - start)
        _expand(frames[start : start + count], expanded)
        for panel in range(len(panels)):
            multiply(expanded[:count, :width], panels[panel], joint[panel], False)
        for t in range(count):
            peaks, totals, found = full(LOWEST), full(0), 0
            for panel in range(len(panels)):
                peaks = maximum(peaks, load(joint, (panel, t)))
            peak = lanes.highest(peaks)
            for panel in range(len(panels)):
                bits = lanes.bits_above(load(joint, (panel, t)) - peak, -depth)
                while bits:
                    lane, bits = lanes.lowest_bit(bits), bits & (bits - np.uint64(1))
                    kept[np.uint64(found)] = np.uint64(panel * LANES) + lane
                    posteriors[np.uint64(found)] = joint[panel, t, lane]
                    found += 1
            store(posteriors, found, full(LOWEST))
            for first in range(0, found, LANES):
                row = lanes.exp(load(posteriors, first) - peak)
                store(posteriors, first, row)
                totals = totals + row
            total = lanes.total(totals)
            log_likelihood += peak + np.log(total)
            for part in range(sums.shape[1]):
                row = load(expanded, (t, part * LANES)) * (np.float32(1) / total)
                for n in range(found):
                    store(sums, (kept[n], part), row * posteriors[n] + load(sums, (kept[n], part)))
    return log_likelihood


@numba.njit
def _expand_to_lanes(frames: Matrix, expanded: Matrix) -> None:
    dimensions = frames.shape[1]
    store(expanded, 0, full(1))
    for d in range(dimensions):
        for t in range(len(frames)):
            expanded[np.uint64(1 + d), t] = frames[t, d]
    for d in range(1, 1 + dimensions):
        store(expanded, dimensions + d, load(expanded, d) * load(expanded, d))


@compiled
def _top(
    coefficients: Matrix, frames: Matrix, expanded: Matrix, joint: Matrix, indices: Matrix, values: Matrix
) -> None:
    found = np.empty((2, LANES), np.float32)
    for start in range(0, len(frames), LANES):
        _expand_to_lanes(frames[start : start + LANES], expanded)
        multiply(coefficients, expanded, joint, False)
        for rank in range(indices.shape[1]):
            peaks, places = load(joint, 0), full(0)
            for place in range(1, len(joint)):
                row = load(joint, place)
                peaks, places = maximum(row, peaks), if_above(row, peaks, place, places)
            store(found, 0, peaks)
            store(found, 1, places)
            for lane in range(min(LANES, len(frames) - start)):
                values[start + lane, rank], indices[start + lane, rank] = found[0, lane], found[1, lane]
                joint[int(found[1, lane]), lane] = -np.inf


@compiled
def _best_of_groups(
    coefficients: Matrix, size: int, frames: Matrix, expanded: Matrix, joint: Matrix, found: Matrix, best: Matrix
) -> None:
    at_once = len(joint) // size
    for start in range(0, len(frames), LANES):
        _expand_to_lanes(frames[start : start + LANES], expanded)
        for first in range(0, len(found), at_once):
            multiply(coefficients[first * size : (first + at_once) * size], expanded, joint, False)
            for group in range(min(at_once, len(found) - first)):
                peaks = load(joint, group * size)
                for member in range(1, size):
                    peaks = maximum(load(joint, group * size + member), peaks)
                store(found, first + group, peaks)
        for lane in range(min(LANES, len(frames) - start)):
            for group in range(len(found)):
                best[np.uint64(start + lane), group] = found[group, lane]
