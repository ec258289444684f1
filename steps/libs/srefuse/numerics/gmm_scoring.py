"""Top-N scoring of many mean-adapted GMMs at once."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from srefuse.arrays import Array, Matrix, Vector
from srefuse.numerics import lanes
from srefuse.numerics.gmm import Gmm
from srefuse.numerics.lanes import EXP_LIMIT, LANES, compiled, if_above, load, store

BLOCK_FRAMES = 8192
BLOCK_MODELS = 64  # that are laid out at once: all of them would not stay in the processor's cache
HELD_FRAMES = 2**18  # whose best components are kept while all the models pass over them
FILL_COMPONENTS = 8  # whose lanes are filled together, in the processor's cache


class Terms(NamedTuple):
    """A block of frames by component: the frames `rows[bounds[c] : bounds[c + 1]]` have c among their best."""

    frames: Matrix
    rows: Vector
    log_posteriors: Vector
    bounds: Vector


class ModelBank:
    """From each model's `Gmm.mean_offsets`, and the logs of its weights over the UBM's if those are adapted too.

    With z the frame in a component's standard units, that component's density under a model is its density under the
    background times exp(offset . z - |offset|^2 / 2): a product with [frame, 1].
    """

    def __init__(self, ubm: Gmm, offsets: Sequence[Matrix] | Array, log_weights: Matrix | None = None) -> None:
        self.ubm, self.offsets, self.log_weights = ubm, offsets, log_weights
        self._centre = (ubm.weights @ ubm.means).astype(
            np.float32
        )  # frames far from 0 would lose digits in the product
        self._means, self._scales = lanes.as_input(ubm.means - self._centre), lanes.as_input(1 / ubm.deviations)

    def frame_log_ratios(self, frames: Matrix, top: int) -> Matrix:
        """(frames, models): log p(frame | model) - log p(frame | UBM), both over the UBM's `top` components."""
        terms, ratios = self._terms(frames, top), np.empty((len(frames), len(self.offsets)), np.float32)
        for models, panels in self._panels():
            ratios[:, models] = self._log_ratios(panels, terms)[:, : models.stop - models.start]
        return ratios

    def mean_log_ratios(self, tests: Sequence[Matrix], top: int) -> Matrix:
        """(models, tests): the mean over each test's frames. Short tests share a block, and its cost per component."""
        totals, blocks, at_once = np.zeros((len(tests), len(self.offsets))), _blocks(tests), HELD_FRAMES // BLOCK_FRAMES
        for held in (blocks[start : start + at_once] for start in range(0, len(blocks), at_once)):
            terms = [self._terms(np.concatenate([piece for _, piece in block]), top) for block in held]
            for models, panels in self._panels():
                for block, own in zip(held, terms, strict=True):
                    ratios, start = self._log_ratios(panels, own), 0
                    for index, piece in block:
                        total = np.ones(len(piece), np.float32) @ ratios[start : start + len(piece)]
                        totals[index, models] += total[: models.stop - models.start] / len(tests[index])
                        start += len(piece)
        return totals.T

    def _terms(self, frames: Matrix, top: int) -> Terms:
        (indices, joint), components = self.ubm.top_components(frames, top), len(self._means)
        joint -= joint[:, :1].copy()
        joint -= np.log(np.exp(joint) @ np.ones(joint.shape[1], np.float32))[:, None]
        order = np.argsort(indices.ravel().astype(np.min_scalar_type(components)), kind="stable")
        bounds = np.append(0, np.bincount(indices.ravel(), minlength=components).cumsum())
        return Terms(
            lanes.as_input(frames - self._centre),
            (order // joint.shape[1]).astype(np.uint32),
            joint.ravel()[order],
            bounds,
        )

    def _panels(self) -> Iterator[tuple[slice, Array]]:
        """Each block of models, as (components, panels, dimensions + 1, LANES). It overwrites the one before."""
        (components, dimensions), count = self._means.shape, len(self.offsets)
        panels = lanes.zeros(components, -(-min(count, BLOCK_MODELS) // LANES), dimensions + 1)
        for first in range(0, count, BLOCK_MODELS):
            models = slice(first, min(first + BLOCK_MODELS, count))
            for panel, start in enumerate(range(first, models.stop, LANES)):
                own = lanes.as_input(np.asarray(self.offsets[start : start + LANES]))
                _fill_panel(panels, panel, own.reshape(len(own), components, dimensions), self._means, self._scales)
                if self.log_weights is not None:
                    panels[:, panel, dimensions, : len(own)] += self.log_weights[start : start + LANES].T
            yield models, panels

    def _log_ratios(self, panels: Array, terms: Terms) -> Matrix:
        ratios = lanes.zeros(len(terms.frames), panels.shape[1])
        _add_ratios(panels, *terms, lanes.empty(6), ratios)
        return np.log(ratios, out=ratios).reshape(len(ratios), panels.shape[1] * LANES)


def _blocks(tests: Sequence[Matrix]) -> list[list[tuple[int, Matrix]]]:
    """Runs of (a test's index, some of its frames), each of at most BLOCK_FRAMES frames."""
    blocks: list[list[tuple[int, Matrix]]] = []
    for index, frames in enumerate(tests):
        for start in range(0, len(frames), BLOCK_FRAMES):
            piece = frames[start : start + BLOCK_FRAMES]
            if not blocks or len(piece) + sum(len(other) for _, other in blocks[-1]) > BLOCK_FRAMES:
                blocks.append([])
            blocks[-1].append((index, piece))
    return blocks


@compiled
def _fill_panel(panels: Array, panel: int, offsets: Array, means: Matrix, scales: Matrix) -> None:
    models, components, dimensions = offsets.shape
    for first in range(0, components, FILL_COMPONENTS):
        last = min(first + FILL_COMPONENTS, components)
        for model in range(models):
            for component in range(np.uint64(first), np.uint64(last)):
                for d in range(dimensions):
                    panels[component, panel, d, model] = offsets[model, component, d]
        for model in range(models, LANES):  # what the block before left would grow with each filling
            panels[first:last, panel, :, model] = 0
        for component in range(first, last):
            constant = lanes.full(0)
            for d in range(dimensions):
                row = load(panels, (component, panel, d))
                slope = row * scales[component, d]
                constant = constant - row * row * 0.5 - slope * means[component, d]
                store(panels, (component, panel, d), slope)
            store(panels, (component, panel, dimensions), constant)


@compiled
def _add_ratios(
    panels: Array, frames: Matrix, rows: Vector, log_posteriors: Vector, bounds: Vector, terms: Matrix, ratios: Array
) -> None:
    for component in range(len(panels)):
        last = bounds[component + 1] - 1
        for panel in range(panels.shape[1]):
            own = panels[component, panel]
            for t in range(bounds[component], last + 1, 6):
                i, j, k = rows[t], rows[min(t + 1, last)], rows[min(t + 2, last)]
                m, n, o = rows[min(t + 3, last)], rows[min(t + 4, last)], rows[min(t + 5, last)]
                a, b, c, d, e, f = lanes.six_products(frames, i, j, k, m, n, o, own)
                store(terms, 0, a)
                store(terms, 1, b)
                store(terms, 2, c)
                store(terms, 3, d)
                store(terms, 4, e)
                store(terms, 5, f)
                for step in range(min(6, last + 1 - t)):
                    term = load(terms, step) + load(own, frames.shape[1]) + log_posteriors[t + step]
                    place = rows[t + step], panel
                    store(ratios, place, load(ratios, place) + lanes.exp(if_above(term, EXP_LIMIT, EXP_LIMIT, term)))
