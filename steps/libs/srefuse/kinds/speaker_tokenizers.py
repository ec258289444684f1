"""GMM tokenizers, one for each cluster of background speakers (Ma et al. 2006)."""

import numpy as np

from srefuse.arrays import Model
from srefuse.kinds._channels import k_means, supervectors
from srefuse.kinds._gmm_training import only_gmm, store_gmms, train_gmms
from srefuse.kinds.base import Count, Kind, ModelOf, Training, TrainingStream, Whole


class SpeakerTokenizers(Kind, frozen=True):
    features: TrainingStream
    ubm: ModelOf  # gives the supervectors that the speakers are clustered by
    tokenizers: Count
    components: Count
    passes: Whole
    frames_per_component: Count

    def train(self, data: Training) -> Model:
        vectors = supervectors(data, only_gmm(data.models[self.ubm], self.ubm), self.features)
        spoken = np.flatnonzero(vectors.any(axis=1))
        names, speaker = np.unique(np.array([side.speaker for side in data.sides])[spoken], return_inverse=True)
        means = np.array([vectors[spoken[speaker == index]].mean(axis=0) for index in range(len(names))])
        cluster = k_means(means, self.tokenizers)[speaker]
        groups = [[data.sides[index] for index in spoken[cluster == number]] for number in np.unique(cluster)]
        gmms = train_gmms(data, groups, self.features, self.components, self.passes, self.frames_per_component)
        return store_gmms({f"{number:02}": gmm for number, gmm in enumerate(gmms)})
