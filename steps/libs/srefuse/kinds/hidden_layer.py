"""The mean and deviation over time of a layer inside a speaker network.

The layer keeps much that the network's training taught the embedding to drop, and a back end can learn which of that
tells the user's speakers apart. It comes from the same pass as the embedding, so it costs nothing more.
"""

from collections.abc import Callable

from srefuse.arrays import Array, Model
from srefuse.errors import InputError
from srefuse.kinds._network import network_pass
from srefuse.kinds.base import Kind, ModelOf, Models, Side, Stream


class HiddenLayer(Kind, frozen=True):
    network: ModelOf  # a table of the kind `embedding`
    audio: Stream = Stream("audio")
    vad: Stream = Stream("vad")
    sounds: Stream = Stream("sounds")

    def extractor(self, model: Model, models: Models) -> Callable[[Side], Array]:
        if "onnx" not in models[self.network]:
            raise InputError(f"`network` names '{self.network}', which is not of the kind embedding")
        run = network_pass(models[self.network], self.vad, self.sounds)
        return lambda side: run(side).hidden
