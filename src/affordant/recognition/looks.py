"""What a handled thing looks like to SigLIP.

The shipped detector learnt from a few photos of each kind. SigLIP has seen far more, and they make different mistakes.
"""

from functools import cache
from pathlib import Path

import numpy as np

from affordant.datasets.kinds import UNNAMED, Kind, read_kinds
from affordant.files import read_bytes
from affordant.interaction.observer import Interaction
from affordant.interaction.things import square
from affordant.interaction.views import View
from affordant.io.images import read_photo
from affordant.runtime.compute import DEFAULT_COMPUTE, Compute
from affordant.runtime.siglip_encoder import LOGITS_PER_COSINE, SIZE, SiglipEncoder
from affordant.runtime.vit_weights import unpack_weights
from affordant.structures.arrays import Pixels
from affordant.structures.camera import Array

VECTORS_FILE = Path(__file__).with_name("kinds.safetensors")  # benchmarks/kind_vectors.py makes it
_MORE_KINDS = Path(__file__).with_name("more_kinds.csv")
_UNKNOWN = 2.3  # logits: the words for no kind in particular fit all things a little


@cache
def known_kinds() -> tuple[Kind, ...]:
    """The first is for a thing of no known kind, which may also open."""
    return Kind("", (), {**UNNAMED.actions, "open": ()}), *read_kinds().named, *read_kinds(_MORE_KINDS).named


class Onlooker:
    def __init__(self, compute: Compute = DEFAULT_COMPUTE) -> None:
        vectors = unpack_weights(read_bytes(VECTORS_FILE))
        self._kinds = np.concatenate([vectors[kind.name] for kind in known_kinds()])
        self._encoder = SiglipEncoder(compute)

    def __call__(self, interaction: Interaction) -> Array:
        """A logit for each of the `known_kinds`, from the thing close up, in its surroundings and in the hand."""
        corners, hand, rest = np.reshape(interaction.thing.box, (2, 2)), interaction.hand.size, interaction.rest.view
        middle, extent = corners.mean(axis=0), np.ptp(corners, axis=0).max()
        crops = [_crop(rest, middle, side) for side in (1.25 * extent, max(2.2 * extent, 2 * hand))]
        if moments := interaction.movement.moments:  # by now a drawer or a laptop is open
            view, _, grip = moments[len(moments) // 2]
            crops.append(_crop(view, grip + (middle - interaction.grip) / 2, max(1.4 * extent + 0.6 * hand, 3 * hand)))
        logits = self._kinds @ self._encoder(crops).mean(axis=0) * LOGITS_PER_COSINE
        logits[0] -= _UNKNOWN
        return logits


def _crop(view: View, middle: Array, side: float) -> Pixels:
    box = square(middle, max(side, 8), view.grey.shape[::-1]) * np.tile(view.scale, 2)
    left, top, right, bottom = np.minimum(np.rint(box), view.size * 2).astype(int).tolist()
    return read_photo(view.photo()).resized((SIZE, SIZE), (left, top, right, bottom))
