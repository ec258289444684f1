"""Feature mapping (Reynolds 2003): frames move from their side's gender and handset GMM to the root."""

from collections.abc import Callable
from typing import ClassVar

from srefuse.arrays import Array, Model
from srefuse.kinds._channels import adapted_gmms, handset_labels
from srefuse.kinds._gmm_training import mean_log_likelihoods, only_gmm, store_gmms, stored_gmms
from srefuse.kinds.base import Count, Kind, ModelOf, Models, Side, Stream, Training


class FeatureMapping(Kind, frozen=True):
    is_compressible: ClassVar[bool] = True

    features: Stream
    ubm: ModelOf
    handsets: Count  # to find where the background names none

    def train(self, data: Training) -> Model:
        root = only_gmm(data.models[self.ubm], self.ubm)
        handsets = handset_labels(data, root, self.features, self.handsets)
        labels = [handset and f"{side.gender}-{handset}" for side, handset in zip(data.sides, handsets, strict=True)]
        return store_gmms(adapted_gmms(data, root, self.features, labels))

    def extractor(self, model: Model, models: Models) -> Callable[[Side], Array]:
        root, channels = only_gmm(models[self.ubm], self.ubm), list(stored_gmms(model).values())

        def extract(side: Side) -> Array:
            if not len(frames := side[self.features]):
                return frames
            channel = channels[mean_log_likelihoods(channels, frames).argmax()]
            scale = root.deviations / channel.deviations
            shift = (root.means - channel.means * scale).astype(frames.dtype)
            best = channel.top_components(frames, 1)[0][:, 0]
            return frames * scale[best] + shift[best]

        return extract
