"""Top-N scoring of many mean-adapted GMMs at once."""

from collections.abc import Sequence

import numpy as np

from srefuse.arrays import Array, Matrix, Vector
from srefuse.numerics import lanes
from srefuse.numerics.gmm import Gmm
from srefuse.numerics.lanes import EXP_LIMIT, LANES, compiled, if_above, load, multiply, store

BLOCK_FRAMES = 8192
BLOCK_TERMS = 48  # frames of one component that are scored together


class ModelBank:
    """From each model's `Gmm.mean_offsets`, and the logs of its weights over the UBM's if those are adapted too.

    With z the frame in a component's standard units, that component's density under a model is its density under the
    background times exp(offset . z - |offset|^2 / 2): a product with [z, 1, log posterior].
    """

    def __init__(self, ubm: Gmm, offsets: Sequence[Matrix] | Array, log_weights: Matrix | None = None) -> None:
        self.ubm, self.models = ubm, len(offsets)
        components, dimensions = ubm.means.shape
        self.panels = lanes.zeros(components, -(-self.models // LANES), dimensions + 2)
        for panel, start in enumerate(range(0, self.models, LANES)):
            own = lanes.as_input(np.asarray(offsets[start : start + LANES])).reshape(-1, components, dimensions)
            constants = -0.5 * np.vecdot(own, own) + (0 if log_weights is None else log_weights[start : start + LANES])
            _fill_panel(self.panels, panel, own, lanes.as_input(constants))

    def frame_log_ratios(self, frames: Matrix, top: int) -> Matrix:
        """(frames, models): log p(frame | model) - log p(frame | UBM), both over the UBM's `top` components."""
        indices, joint = self.ubm.top_components(frames, top)
        joint -= joint[:, :1].copy()
        joint -= np.log(np.exp(joint) @ np.ones(joint.shape[1], np.float32))[:, None]
        order = np.argsort(indices.ravel().astype(np.min_scalar_type(len(self.panels))), kind="stable")
        bounds = np.append(0, np.bincount(indices.ravel(), minlength=len(self.panels)).cumsum())
        ratios, terms = lanes.zeros(len(frames), self.panels.shape[1]), lanes.empty(BLOCK_TERMS)
        means, scales, frames = map(lanes.as_input, (self.ubm.means, 1 / self.ubm.deviations, frames))
        rows, log_posteriors = order // joint.shape[1], joint.ravel()[order]
        _add_ratios(self.panels, means, scales, frames, rows, log_posteriors, bounds, terms, ratios)
        return np.log(ratios, out=ratios).reshape(len(frames), -1)[:, : self.models]

    def mean_log_ratios(self, tests: Sequence[Matrix], top: int) -> Matrix:
        """(models, tests): the mean over each test's frames. Short tests share a block, and its cost per component."""
        totals = np.zeros((len(tests), self.models))
        blocks: list[list[tuple[int, Matrix]]] = [[]]
        for index, frames in enumerate(tests):
            for start in range(0, len(frames), BLOCK_FRAMES):
                piece = frames[start : start + BLOCK_FRAMES]
                if len(piece) + sum(len(other) for _, other in blocks[-1]) > BLOCK_FRAMES:
                    blocks.append([])
                blocks[-1].append((index, piece))
        for block in filter(None, blocks):
            ratios = self.frame_log_ratios(np.concatenate([piece for _, piece in block]), top)
            start = 0
            for index, piece in block:
                totals[index] += np.ones(len(piece), "f4") @ ratios[start : start + len(piece)] / len(tests[index])
                start += len(piece)
        return totals.T


@compiled
def _fill_panel(panels: Array, panel: int, offsets: Array, constants: Matrix) -> None:
    models, components, dimensions = offsets.shape
    for component in range(components):
        for model in range(models):
            for d in range(dimensions):
                panels[component, panel, d, model] = offsets[model, component, d]
            panels[component, panel, dimensions, model] = constants[model, component]
        store(panels, (component, panel, dimensions + 1), lanes.full(1))


@compiled
def _add_ratios(
    panels: Array,
    means: Matrix,
    scales: Matrix,
    frames: Matrix,
    rows: Vector,
    log_posteriors: Vector,
    bounds: Vector,
    terms: Matrix,
    ratios: Array,
) -> None:
    """The frames `rows[bounds[c] : bounds[c + 1]]` have component c among their best."""
    dimensions = frames.shape[1]
    inputs = np.ones((BLOCK_TERMS, dimensions + 2), np.float32)
    for component in range(len(panels)):
        for start in range(bounds[component], bounds[component + 1], BLOCK_TERMS):
            count = min(BLOCK_TERMS, bounds[component + 1] - start)
            for t in range(count):
                row = np.uint64(rows[start + t])
                for d in range(dimensions):
                    inputs[t, d] = (frames[row, d] - means[component, d]) * scales[component, d]
                inputs[t, dimensions + 1] = log_posteriors[start + t]
            for panel in range(panels.shape[1]):
                multiply(inputs[:count], panels[component, panel], terms, False)
                for t in range(count):
                    term, place = load(terms, t), (rows[start + t], panel)
                    store(ratios, place, load(ratios, place) + lanes.exp(if_above(term, EXP_LIMIT, EXP_LIMIT, term)))
