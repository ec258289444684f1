"""What a kind is.

A table of the configuration is a *node*. Its `kind` names a module of this package, whose one `Kind` subclass
lists the table's settings as fields. A node may train a model, give one array a side (a *stream*), or both.
The recipe stores streams as ark/scp; `srefuse verify` computes them in memory with the same code.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Annotated, Any, ClassVar, NewType, Protocol, Self

import msgspec

from srefuse.arrays import RATE, Array, Model, Vector

# A setting of one of these types, or a list of them, makes its node depend on the named node. "" names none.
Stream = NewType("Stream", str)  # read side by side; "audio" and "words" are always there
TrainingStream = NewType("TrainingStream", str)  # read by `train` only
ModelOf = NewType("ModelOf", str)  # the other node's trained model
# A file or a folder of the user's. A change to it, or to a file directly inside it, makes the node out of date.
UserPath = NewType("UserPath", str)

Count = Annotated[int, msgspec.Meta(ge=1)]
Whole = Annotated[int, msgspec.Meta(ge=0)]
Positive = Annotated[float, msgspec.Meta(gt=0)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]

Models = Mapping[str, Model]


class Side(Protocol):
    """One utterance. It has no id or label, so nothing that is extracted can depend on one."""

    def __getitem__(self, stream: str) -> Array:
        """The side's array in a stream, read-only. It has no rows if the side gave no evidence."""

    def samples(self, rate: int = RATE) -> Vector:
        """The audio as float32 within [-1, 1], resampled from the recording itself. Needs the stream "audio"."""

    def words(self) -> Sequence[tuple[float, float, str]]:
        """(start, duration, word), in seconds from the side's start. Needs the stream "words"."""


class LabelledSide(Side, Protocol):
    """A background side. It is cheap to hand to `Training.map`."""

    @property
    def speaker(self) -> str: ...

    @property
    def gender(self) -> str:
        """One of m and f, or u throughout where the corpus has no genders."""

    @property
    def handset(self) -> str:
        """Empty where unknown."""


class Training(Protocol):
    sides: Sequence[LabelledSide]
    models: Models

    def map(self, function: Callable[..., Model], calls: Iterable[Sequence[Any]]) -> Iterator[Model]:
        """function(*call) for each call, as parallel jobs whose results outlive a kill.

        `function` stands at a module's top level. Cut work by the data, never by the number of jobs.
        """

    def note(self, message: str) -> None:
        """Tell the user of a choice, such as a model made smaller to fit the data."""


class Kind(msgspec.Struct, frozen=True):
    is_compressible: ClassVar[bool] = False  # whether its stream, or a back end's models, bear rounding
    extra: ClassVar[str] = ""  # the extra of pyproject.toml that the kind needs, which the recipe then installs

    def resolved(self, kind_of: Callable[[str], "Kind"], compress: bool) -> Self:
        """Override if a setting depends on those of another table, which `kind_of` gives by name."""
        return self

    @property
    def is_derived(self) -> bool:
        """Whether its stream is so cheap to compute from stored ones that each reader does so. It needs no model."""
        return False

    def train(self, data: Training) -> Model:
        """Override to train a model on the background."""
        raise NotImplementedError

    def extractor(self, model: Model, models: Models) -> Callable[[Side], Array]:
        """Override to give a stream. `model` is this node's own, and `models` holds those that it names.

        The function returns a matrix, a vector, or `numerics.sparse.pack` of a sparse vector.
        An empty array means that the side gives no evidence.
        """
        raise NotImplementedError
