"""Logistic fusion whose weights and offset follow what sort of recording each side is."""

from typing import Annotated, Any

import msgspec
import numpy as np

from srefuse.arrays import Mask, Matrix, Model, Vector
from srefuse.fusion.base import Inputs
from srefuse.fusion.class_search import ClassFits, Clustering, clusterings
from srefuse.fusion.combiners.logistic import Logistic, Penalties, is_large_enough
from srefuse.fusion.regression import Regression, log_odds
from srefuse.fusion.selection import Fold, make_folds, simplest_good_choice
from srefuse.fusion.smooth import Fit, SmoothDesign, averaged_fits, smooth_terms
from srefuse.fusion.views import View, distinct_sides, nuisance_view, principal_view, refitted
from srefuse.numerics.clusters import Mixture
from srefuse.numerics.linear import thin

MAX_TRIALS = 60_000  # past this, the hard trials and a sample of the easy ones train
TINY = 1e-30

ClusterCount = Annotated[int, msgspec.Meta(ge=2, le=16)]


class ClassLogistic(Logistic, kw_only=True):
    """Trains in four steps, and held-out speakers make every choice:

    1. The class-independent combiner, `shared`: that of `logistic`.
    2. The classes: those given, or the best clustering of a stream of vectors.
    3. An offset for each class, and an offset and a scale that vary smoothly with the vectors (`by_term`), if they
       clearly help.
    4. Each class's own weights, drawn towards the others' by `shrinkage`, which is infinite unless they clearly help.

    A trial of unknown class, or with an unknown vector, takes `shared`.
    """

    shrinkages: Penalties = (300.0, 30.0, 3.0, 0.3)  # on a class's squared distance from the shared weights
    clusters: Annotated[tuple[ClusterCount, ...], msgspec.Meta(min_length=1)] = (2, 3, 4)  # to choose from

    uses_classes = True
    uses_vectors = True

    def train(self, inputs: Inputs, is_target: Mask) -> Model:
        model, systems = super().train(inputs, is_target), inputs.scores.shape[1]
        views, options = self._candidates(inputs, is_target)
        if not options:
            return model | {"by_class": model["shared"][None], "shrinkage": np.array(np.inf)}

        to_prior_odds = np.eye(len(model["shared"]))[-1] * log_odds(self.prior)
        shared, penalty = model["shared"] + to_prior_odds, float(model["penalty"])
        quality = inputs.quality * is_large_enough(is_target, inputs.speakers)
        whole = Regression.of(np.column_stack([inputs.scores, quality]), is_target, self.prior)
        rows, copies = thin(whole.weights * whole.errors(shared), MAX_TRIALS)
        whole, inputs = whole.take(rows, whole.weights[rows] * copies), inputs.take(rows)
        folds = list(make_folds(whole, shared, inputs.speakers, self.folds, self.repeats))
        bases = [shared, *(self.solve(fold.training, penalty, systems, shared) for fold in folds)]
        fit, *fold_fits = (Fit(base, np.zeros(1), np.empty((0, len(base))), whole.design @ base) for base in bases)

        search = ClassFits(inputs.scores, self.nonnegative)
        candidates = [option.classes(inputs.vectors) if option else inputs.classes for option in options]
        chosen = search.best(folds[: self.folds], fold_fits[: self.folds], candidates)
        if clustering := options[chosen]:
            model |= _stored("class_view", clustering.view) | _stored("clusters", clustering.mixture)

        classes = candidates[chosen] * _is_known(views, inputs.vectors)
        mass = whole.weights[:, None] * classes
        terms, mean_terms = _centred_terms(views, inputs.vectors, mass.sum(axis=1))

        def design_for(fold: Fold | None) -> SmoothDesign:
            if not fold:
                return SmoothDesign(whole, shared, systems, classes, terms, penalty)
            # Axes that had met the held-out speakers would hide how much of a new voice they let through.
            own = [refitted(view, inputs.vectors[fold.training_rows], fold.training.is_target) for view in views]
            own_terms = _centred_terms(own, inputs.vectors, mass.sum(axis=1))[0]
            return SmoothDesign(whole, shared, systems, classes, own_terms, penalty)

        if views and len(folds) > 1:
            fit, *fold_fits = averaged_fits(design_for, views, folds, self.folds, self.nonnegative) or [fit, *fold_fits]

        shrinkages = [np.inf, *sorted(self.shrinkages, reverse=True)]
        losses = [search.losses(*pair, classes, shrinkages) for pair in zip(folds, fold_fits, strict=True)]
        shrinkage = shrinkages[simplest_good_choice(losses, self.folds)]
        changes = search.changes(whole, np.arange(len(rows)), fit, classes, [shrinkage])[:, 0]
        by_class = np.tile(fit.base - to_prior_odds, (len(changes), 1))
        by_class[:, :systems] += changes[:, :-1]
        by_class[:, -1] += changes[:, -1] + fit.class_offsets
        model |= {"by_class": by_class, "shrinkage": np.array(shrinkage)}
        if fit.by_term.any():
            terms_by_class = mass.T @ terms / np.maximum(mass.sum(axis=0), TINY)[:, None]
            model |= {"by_term": fit.by_term, "mean_terms": mean_terms}
            model["class_means"] = by_class + terms_by_class @ fit.by_term
            for number, view in enumerate(views):
                model |= _stored(f"view{number}", view)
        return model

    def _candidates(self, inputs: Inputs, is_target: Mask) -> tuple[list[View], list[Clustering | None]]:
        """The streams' nuisance views, and the clusterings to choose from. None stands for the given classes."""
        views: list[View] = []
        options: list[Clustering | None] = [None] if inputs.classes.shape[1] > 1 else []
        for stream in range(inputs.vectors.shape[1] if is_large_enough(is_target, inputs.speakers) else 0):
            sides = distinct_sides(inputs.vectors, stream)
            if view := nuisance_view(stream, sides, inputs.vectors, is_target):
                views.append(view)
                options += clusterings(view, sides, self.clusters)
            if view := principal_view(stream, sides):  # it can find classes of speakers, as SRI05's were
                options += clusterings(view, sides, [min(self.clusters)])
        return views, options

    def trial_classes(self, model: Model, inputs: Inputs) -> Matrix:
        clustering = stored_clustering(model)
        classes = clustering.classes(inputs.vectors) if clustering else inputs.classes
        return classes * _is_known(_stored_views(model), inputs.vectors)

    def mixture(self, model: Model, inputs: Inputs) -> tuple[Matrix, Matrix]:
        rows, shares = super().mixture(model, inputs)
        if "by_term" not in model:
            return rows, shares
        terms = smooth_terms(_stored_views(model), inputs.vectors) - model["mean_terms"]
        has_class = shares[:, :-1].any(axis=1, keepdims=True)
        return np.vstack([rows, model["by_term"]]), np.column_stack([shares, np.where(has_class, terms, 0)])


def stored_clustering(model: Model) -> Clustering | None:
    """The clustering that training found; None if the classes are those that the caller gives."""
    if "clusters.means" not in model:
        return None
    return Clustering(_restored(model, "class_view", View), _restored(model, "clusters", Mixture))


def _is_known(views: list[View], vectors: Matrix) -> Mask:
    """(trials, 1): whether both sides have a vector in every view's stream."""
    return ~np.isnan(vectors[:, [int(view.stream) for view in views]].sum(axis=(1, 2, 3)))[:, None]


def _centred_terms(views: list[View], vectors: Matrix, weights: Vector) -> tuple[Matrix, Vector]:
    """The smooth terms less their weighted mean, and that mean. A trial of no weight has no terms."""
    terms = np.nan_to_num(smooth_terms(views, vectors))
    mean = weights @ terms / max(weights.sum(), TINY)
    return (terms - mean) * (weights > 0)[:, None], mean


def _stored(prefix: str, fields: View | Mixture) -> Model:
    return {f"{prefix}.{name}": np.array(value) for name, value in fields._asdict().items()}


def _restored(model: Model, prefix: str, kind: Any) -> Any:
    return kind(*(model[f"{prefix}.{name}"] for name in kind._fields))


def _stored_views(model: Model) -> list[View]:
    count = sum(name.startswith("view") and name.endswith(".axes") for name in model)
    return [_restored(model, f"view{number}", View) for number in range(count)]
