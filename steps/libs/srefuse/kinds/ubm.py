"""A universal background model, or one for each gender."""

from srefuse.arrays import Model
from srefuse.kinds._gmm_training import by_gender, store_gmms, train_gmms
from srefuse.kinds.base import Count, Kind, Training, TrainingStream, Whole


class Ubm(Kind, frozen=True):
    features: TrainingStream
    components: Count
    by_gender: bool
    passes: Whole
    frames_per_component: Count

    def train(self, data: Training) -> Model:
        groups = by_gender(data.sides) if self.by_gender else {"u": list(data.sides)}
        sides = list(groups.values())
        gmms = train_gmms(data, sides, self.features, self.components, self.passes, self.frames_per_component)
        return store_gmms(dict(zip(groups, gmms, strict=True)))
