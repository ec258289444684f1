"""What a combiner is. Nothing here imports scikit-learn, so applying a stored one starts quickly."""

from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple, Self

import msgspec
import numpy as np

from srefuse.arrays import Mask, Matrix, Model, Vector
from srefuse.errors import InputError, unknown
from srefuse.fusion.calibration import Calibration, calibrate, costs_at
from srefuse.fusion.classes import MAX_VALUES
from srefuse.fusion.fallback import Fallback, train_fallback
from srefuse.fusion.regression import deviations
from srefuse.fusion.side_information import SideInformation
from srefuse.numerics.metrics import NIST_COSTS, best_threshold, target_mask

Prior = Annotated[float, msgspec.Meta(gt=0, lt=1)]
Penalty = Annotated[float, msgspec.Meta(gt=0, le=1e9)]
Column = Annotated[int, msgspec.Meta(ge=0)]
QUALITY_LIMIT = 2.0  # standard deviations; audio unlike any in training must not move the offset without bound
ROWS = ("shared", "by_class", "by_term")  # the arrays of a linear model that hold rows of coefficients
LARGEST = 1e30  # squares of squares must stay finite


class Inputs(NamedTuple):
    """What `train` and `combine` see of the trials."""

    scores: Matrix  # (trials, systems), with mean 0 and variance 1 on the training trials
    classes: Matrix  # (trials, classes); a row sums to 1, or to 0 where the class is not known
    quality: Matrix  # (trials, measures), standardised, clipped, and 0 where not known; it may have no columns
    vectors: Matrix  # (trials, streams, 2, values), as given; it may have no streams
    speakers: Matrix | None = None  # (trials, 2), in training only

    def take(self, rows: Vector) -> "Inputs":
        return Inputs(*(None if values is None else values[rows] for values in self))  # type: ignore[arg-type]


class Combiner(msgspec.Struct, kw_only=True, dict=True, eq=False):
    """A subclass lists its settings as fields, and overrides `train` and `combine`.

    The public methods take `scores` (trials, systems), and these, which a combiner that has no use for ignores:
    classes      (trials, classes) posteriors
    quality      (trials, measures)
    vectors      (trials, streams, 2, values): the model's and the test's vector in each stream; NaN if not known
    familiarity  (trials,) from 0 to 1: the combiner's own share of the ratio, the rest being its fallback's
    speakers     (trials, 2), the model's speaker and the test's, to keep folds apart

    `SideInformation.of_trials` makes all but the last from the streams of the two sides.
    """

    prior: Prior = NIST_COSTS.effective_prior  # the share of the targets in the training weights
    fallback: tuple[Column, ...] = ()  # the systems, counted from 0, that score unfamiliar audio alone

    uses_classes: ClassVar[bool] = False
    uses_quality: ClassVar[bool] = False
    uses_vectors: ClassVar[bool] = False
    gives_llr: ClassVar[bool] = False

    if TYPE_CHECKING:  # set by `fit`; not settings
        model_: Model = {}
        scaling_: Model = {}
        calibration_: Calibration = Calibration(1, 0, 0)
        fallback_: Fallback | None = None
        reduction_: Model = {}  # what `srefuse fuse` makes of raw vectors before the combiner sees them
        systems_: list[str] = []
        notes_: dict[str, Any] = {}

    def train(self, inputs: Inputs, is_target: Mask) -> Model:
        """Everything that is learnt, as named arrays."""
        raise NotImplementedError

    def combine(self, model: Model, inputs: Inputs) -> Vector:
        """One score a trial, which must not depend on the other trials."""
        raise NotImplementedError

    def fit(
        self,
        scores: Matrix,
        is_target: Mask,
        classes: Matrix | None = None,
        quality: Matrix | None = None,
        speakers: Matrix | None = None,
        vectors: Matrix | None = None,
        familiarity: Vector | None = None,
    ) -> Self:
        """Train, then `tune` on the same trials. Every trial counts alike, whatever its familiarity."""
        self.set_params(**self.get_params())
        scores, is_target = _matrix("scores", scores), target_mask(is_target)
        if is_target.shape != scores.shape[:1] or (speakers is not None and np.shape(speakers) != (len(scores), 2)):
            raise InputError(f"each of the {len(scores)} trials needs one label and, if speakers are given, two")
        if max(self.fallback, default=0) >= scores.shape[1]:
            raise InputError(f"fallback = {list(self.fallback)}: the systems are 0 to {scores.shape[1] - 1}")
        shares, measures, pairs = self._side_information(len(scores), classes, quality, vectors)
        known = np.ma.masked_invalid(measures)
        quality_mean = known.mean(axis=0).filled(0)
        self.scaling_ = {
            "mean": scores.mean(axis=0),
            "spread": deviations(scores),
            "quality_mean": quality_mean,
            "quality_spread": deviations(np.where(np.isnan(measures), quality_mean, measures)),
            "classes": np.array(shares.shape[1]),
            "vectors": np.array(pairs.shape[1]),
        }
        self.systems_ = [f"system{number + 1}" for number in range(scores.shape[1])]
        self.reduction_ = {}
        inputs = self.inputs(scores, classes, quality, vectors)._replace(speakers=speakers)
        self.model_ = self.train(inputs, is_target)
        return self._tune_with_fallback(inputs, is_target)

    def tune(
        self,
        scores: Matrix,
        is_target: Mask,
        classes: Matrix | None = None,
        quality: Matrix | None = None,
        vectors: Matrix | None = None,
        familiarity: Vector | None = None,
    ) -> Self:
        """Set `calibration_`, with its threshold, and any fallback on trials that need not be those of training."""
        return self._tune_with_fallback(self.inputs(scores, classes, quality, vectors), target_mask(is_target))

    def _tune_with_fallback(self, inputs: Inputs, is_target: Mask) -> Self:
        self._tune(inputs, is_target)
        self.fallback_ = None
        if self.fallback:  # the two can only be mixed as ratios, which are then the combiner's own scale
            own = self.calibration_
            self.fallback_ = train_fallback(inputs.scores, is_target, self.fallback, self.prior, own)
            self.calibration_ = Calibration(1.0, 0.0, own.scale * own.threshold + own.offset)
        return self

    def _tune(self, inputs: Inputs, is_target: Mask) -> None:
        fused = self.combine(self.model_, inputs)
        if self.gives_llr:
            self.calibration_ = Calibration(1.0, 0.0, best_threshold(fused, is_target, costs_at(self.prior)))
        else:
            self.calibration_ = calibrate(fused, is_target, self.prior)

    def decision_function(
        self,
        scores: Matrix,
        classes: Matrix | None = None,
        quality: Matrix | None = None,
        vectors: Matrix | None = None,
        familiarity: Vector | None = None,
    ) -> Vector:
        """The fused scores, on the combiner's own scale. With a fallback they are log-likelihood ratios."""
        inputs = self.inputs(scores, classes, quality, vectors)  # first, as it names the fault of an untrained combiner
        fused = self.combine(self.model_, inputs)
        return self.fallback_.llr(fused, inputs.scores, familiarity) if self.fallback_ else fused

    def llr(self, scores: Matrix, *side: Matrix | None, **named: Matrix | None) -> Vector:
        """The fused scores as natural log-likelihood ratios. The arguments are those of `decision_function`."""
        fused = self.decision_function(scores, *side, **named)
        return self.calibration_.llr(fused)

    def predict(self, scores: Matrix, *side: Matrix | None, **named: Matrix | None) -> Mask:
        """True to accept. The arguments are those of `decision_function`."""
        return self.decision_function(scores, *side, **named) >= self.threshold_

    @property
    def side_information_(self) -> SideInformation:
        """The streams that a stored combiner of the recipe reads, as its notes name them."""
        return msgspec.convert(self.notes_, SideInformation)

    @property
    def weighted_systems_(self) -> list[str]:
        """Those of `systems_` whose scores can change the ratio. Any number may stand in for the others' scores."""
        return self.systems_

    @property
    def fallback_systems_(self) -> list[str]:
        """Those of `systems_` that score unfamiliar audio; none if there is no fallback, or none has any weight."""
        return [self.systems_[column] for column in self.fallback if self.fallback_ and self.fallback_.weights[column]]

    @property
    def threshold_(self) -> float:
        """The Bayes threshold for a combiner that gives ratios, or else the tuned one."""
        return costs_at(self.prior).threshold if self.gives_llr else self.calibration_.threshold

    def inputs(
        self,
        scores: Matrix,
        classes: Matrix | None = None,
        quality: Matrix | None = None,
        vectors: Matrix | None = None,
    ) -> Inputs:
        """The trials, checked and standardised."""
        if not hasattr(self, "scaling_"):
            raise InputError(f"this {type(self).__name__} is not trained: call fit first")
        scaling, scores = self.scaling_, _matrix("scores", scores)
        classes, quality, vectors = self._side_information(len(scores), classes, quality, vectors)
        for name, given, trained in (
            ("systems", scores, len(scaling["mean"])),
            ("classes", classes, int(scaling["classes"])),
            ("quality measures", quality, len(scaling["quality_mean"])),
            ("streams of vectors", vectors, int(scaling.get("vectors", 0))),
        ):
            if given.shape[1] != trained:
                raise InputError(f"the combiner was trained with {trained} {name}, but is given {given.shape[1]}")
        standardised = scores - scaling["mean"]
        standardised /= scaling["spread"]
        quality = np.nan_to_num((quality - scaling["quality_mean"]) / scaling["quality_spread"])
        return Inputs(standardised, classes, quality.clip(-QUALITY_LIMIT, QUALITY_LIMIT), vectors)

    def _side_information(
        self, trials: int, classes: Matrix | None, quality: Matrix | None, vectors: Matrix | None
    ) -> tuple[Matrix, Matrix, Matrix]:
        shares, measures, pairs = np.ones((trials, 1)), np.empty((trials, 0)), np.empty((trials, 0, 2, MAX_VALUES))
        if self.uses_vectors and vectors is not None:
            pairs = np.asarray(vectors)
            if pairs.shape[:1] + pairs.shape[2:] != (trials, 2, MAX_VALUES) or (np.abs(pairs) >= LARGEST).any():
                raise InputError(f"vectors must be those of {trials} trials from `trial_vectors`, and not infinite")
        if self.uses_quality and quality is not None:
            measures = _matrix("quality", quality, trials, may_be_nan=True)
        if self.uses_classes and classes is not None:
            shares = _matrix("classes", classes, trials)
            totals = shares @ np.ones(shares.shape[1])
            if (bad := (np.abs(totals - 1) > 1e-2) & (totals != 0)).any() or (shares < 0).any():
                row = np.argmax(bad | (shares < 0).any(axis=1))
                raise InputError(f"classes must be posteriors that sum to 1, but row {row} is {shares[row]}")
        elif self.uses_classes and not self.uses_vectors:
            raise InputError(f"{type(self).__name__} needs the trials' classes")
        return shares, measures, pairs

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return msgspec.structs.asdict(self)

    def set_params(self, **settings: Any) -> Self:
        for name, value in settings.items():
            types = {field.name: field.type for field in msgspec.structs.fields(self)}
            if name not in types:
                raise unknown("setting", name, types)
            try:
                plain = msgspec.to_builtins(value, enc_hook=lambda array: array.tolist())
                setattr(self, name, msgspec.convert(plain, types[name]))
            except msgspec.ValidationError as error:
                raise InputError(f"setting {name} = {value!r}: {error}") from error
        return self

    @property
    def classes_(self) -> Mask:
        """The labels, under the name that scikit-learn reads."""
        return np.array([False, True])

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, Tags, TargetTags

        return Tags("classifier", TargetTags(required=True), classifier_tags=ClassifierTags(multi_class=False))


class LinearCombiner(Combiner, kw_only=True):
    """A combiner that is linear within each class.

    Its model holds `shared`, the weights of the standardised systems and quality measures and then the offset,
    and may hold `by_class`, a row of the same kind for each class. A trial of unknown class takes `shared`.
    """

    def trial_classes(self, model: Model, inputs: Inputs) -> Matrix:
        """(trials, classes): each trial's share of the rows of `by_class`."""
        return inputs.classes

    def mixture(self, model: Model, inputs: Inputs) -> tuple[Matrix, Matrix]:
        """Rows of coefficients, and how much of each row each trial takes."""
        if "by_class" not in model:
            return model["shared"][None], np.ones((len(inputs.scores), 1))
        classes = self.trial_classes(model, inputs)
        unassigned = 1 - classes @ np.ones(classes.shape[1])
        return np.vstack([model["by_class"], model["shared"]]), np.column_stack([classes, unassigned])

    def combine(self, model: Model, inputs: Inputs) -> Vector:
        rows, shares = self.mixture(model, inputs)
        systems = inputs.scores.shape[1]
        outputs = inputs.scores @ rows[:, :systems].T + rows[:, -1]
        if inputs.quality.size:
            outputs += inputs.quality @ rows[:, systems:-1].T
        return np.einsum("tc,tc->t", outputs, shares)

    def parts(
        self,
        scores: Matrix,
        classes: Matrix | None = None,
        quality: Matrix | None = None,
        vectors: Matrix | None = None,
        familiarity: Vector | None = None,
    ) -> Matrix:
        """What each system adds to `llr`, (trials, systems); a system's mean training score adds nothing.

        The rest of the ratio is the offset, which holds the effect of the classes and quality measures.
        """
        inputs = self.inputs(scores, classes, quality, vectors)
        rows, shares = self.mixture(self.model_, inputs)
        weights = shares @ rows[:, : inputs.scores.shape[1]]
        weights = self.fallback_.mixed_weights(weights, familiarity) if self.fallback_ else weights
        return self.calibration_.scale * inputs.scores * weights

    def with_and_without_classes(
        self,
        scores: Matrix,
        classes: Matrix | None = None,
        quality: Matrix | None = None,
        vectors: Matrix | None = None,
        familiarity: Vector | None = None,
    ) -> tuple[Matrix, Vector, Vector]:
        """The trials' classes, their fused scores, and those of the shared combiner. Any fallback is left out."""
        inputs = self.inputs(scores, classes, quality, vectors)
        fused, shared = (self.combine(model, inputs) for model in (self.model_, {"shared": self.model_["shared"]}))
        return self.trial_classes(self.model_, inputs), fused, shared

    @property
    def weighted_systems_(self) -> list[str]:
        columns = np.vstack([self.model_[rows] for rows in ROWS if rows in self.model_]).T
        named = zip(self.systems_, columns, strict=False)
        return [system for system, weights in named if weights.any() or system in self.fallback_systems_]

    @property
    def shared_weights_(self) -> Vector:
        """(systems,) class-independent weights. They are of standardised scores, so they can be compared."""
        return self.model_["shared"][: len(self.systems_)]

    @property
    def class_weights_(self) -> Matrix:
        """(classes, systems), likewise; one row for a combiner without classes.

        Where weights vary within a class, they are the mean over its training trials.
        """
        rows = self.model_.get("class_means", self.model_.get("by_class", self.model_["shared"][None]))
        return rows[:, : len(self.systems_)]


def _matrix(name: str, values: Matrix, trials: int | None = None, may_be_nan: bool = False) -> Matrix:
    values = np.asarray(values, np.float64)
    values = values[:, None] if values.ndim == 1 else values
    if values.ndim != 2 or not values.shape[1] or trials not in (None, len(values)):
        raise InputError(f"{name} must have a row for each trial, not shape {values.shape}")
    checked = np.where(np.isnan(values), 0, values) if may_be_nan else values
    if not -LARGEST < checked.min(initial=0) <= checked.max(initial=0) < LARGEST:
        row, column = np.argwhere(~(np.abs(checked) < LARGEST))[0]
        raise InputError(f"{name}[{row}, {column}] is {values[row, column]}, not a finite number below {LARGEST}")
    return values
