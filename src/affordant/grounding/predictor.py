"""Runs a stored model: embed a photo once, then decode what is asked of it."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from affordant.errors import ModelError, UsageError
from affordant.grounding.lifting import AlignedDepth
from affordant.grounding.objects.assembly import Assembly, Followed
from affordant.grounding.objects.candidates import Candidates, is_close_up, look_size
from affordant.grounding.objects.clicks import CloserLook, boxes_under, plausible, windows_round
from affordant.grounding.objects.parting import part_by_depth
from affordant.io.images import read_photo
from affordant.runtime.backends.onnx_runtime import Session
from affordant.runtime.bundle import Bundle
from affordant.runtime.compute import DEFAULT_COMPUTE, Compute
from affordant.runtime.encoder import Encoder
from affordant.runtime.folder import DECODER_FILE, DETECTOR_FILE, NETWORK_FILE, SHARED_FILES, ModelConfig
from affordant.structures.affordance import Affordance
from affordant.structures.arrays import Box, Floats, Pixels, Point
from affordant.structures.grounding import KNOWS_NO_OBJECTS, Grounding, Scene
from affordant.structures.mask import Mask
from affordant.structures.names import listed, match_action, normalise
from affordant.structures.object import Object
from affordant.structures.photo import ImageSource, Photo
from affordant.structures.window import Window

# The decoder works in up to 2.6 MB a box, and in less on a small picture, where each call's own cost matters more.
_BOXES_AT_ONCE, _BOXES_TIMES_TOKENS = 12, 4000


@dataclass(frozen=True, eq=False)
class Embedding:
    """The costly half of a prediction. Any network on the same encoder can decode it."""

    pixels: Pixels  # as the encoder saw them
    tokens: NDArray[np.int8]  # tokens x channels; empty if the network has its own backbone
    detected: Mapping[str, Floats] = field(default_factory=dict)  # the detector's outputs, if there is one


class Prediction(NamedTuple):
    """With `candidates`, the maps and logits have a first axis more: one for each box."""

    maps: Floats  # actions x rows x columns, on the network's own scale
    logits: Floats  # for each action, before calibration
    candidates: Candidates | None = None

    def scaled_maps(self) -> Floats:
        """Each from 0 to 1."""
        low, high = self.maps.min(axis=(-2, -1), keepdims=True), self.maps.max(axis=(-2, -1), keepdims=True)
        return np.divide(self.maps - low, high - low, out=np.ones_like(self.maps), where=high > low)


class Predictor:
    """Holds no state between calls, so several threads can share one."""

    def __init__(self, bundle: Bundle, compute: Compute = DEFAULT_COMPUTE, encoder: Encoder | None = None) -> None:
        self.bundle, self.config, self.name, self.compute = bundle, bundle.config, bundle.name, compute
        spec = self.config.encoder
        # glibc hands any block that is larger than it has freed so far back to the system, and every photo's arrays
        # would then be paged in again. That is a quarter of `fast`'s time.
        np.empty(2**24, np.uint8)
        # The encoder's back end spends most of its start outside Python, so the small graphs load meanwhile.
        with ThreadPoolExecutor(1) as pool:
            sessions = pool.submit(self._open_sessions)
            self._encoder = encoder or (Encoder(spec, compute, bundle.tuned_encoder) if spec else None)
        self._network, self._detector, self._decoder = sessions.result()

    def _open_sessions(self) -> tuple[Session, Session | None, Session | None]:
        def opened(name: str) -> Session:
            # Three graphs that run in turn can use the same memory.
            return Session(self.bundle.file(name), self.name, self.compute, pooled=not self.config.objects)

        if not self.config.objects:
            return opened(NETWORK_FILE), None, None
        return opened(NETWORK_FILE), opened(DETECTOR_FILE), opened(DECODER_FILE)

    def __reduce__(self) -> tuple[Any, ...]:
        return Predictor, (self.bundle.in_memory(), self.compute)

    def derived(self, config: ModelConfig, files: Mapping[str, bytes]) -> "Predictor":
        """Another network on the same running encoder."""
        shared = {name: self.bundle.files[name] for name in SHARED_FILES if name in self.bundle.files}
        return Predictor(replace(self.bundle, config=config, files=shared | dict(files)), self.compute, self._encoder)

    def with_bundle(self, bundle: Bundle) -> "Predictor":
        """Another stored model, which shares the running encoder if it has the same."""
        return Predictor(bundle, self.compute, self._encoder if bundle.config.encoder == self.config.encoder else None)

    @property
    def actions(self) -> tuple[str, ...]:
        return self.config.labels

    @property
    def synonyms(self) -> Mapping[str, Sequence[str]] | None:
        """For each name that it gives objects. None if it knows no objects."""
        return self.config.objects.names if self.config.objects else None

    def match_actions(self, actions: str | Iterable[str] | None) -> list[str]:
        """The model's own spelling of each name; all its actions if there are none."""
        is_blind = self.config.action_blind
        matched = (normalise(name) if is_blind else match_action(name, self.actions) for name in listed(actions))
        return list(dict.fromkeys(matched) or self.actions)

    def read(self, image: ImageSource | Photo, name: str | None = None) -> Photo:
        """A large JPEG is decoded in no more detail than the network can use."""
        return read_photo(image, 2 * self.config.preprocessing.size, name)

    def embed(self, photo: Photo, box: Box | None = None, looks: Sequence[int] = ()) -> Embedding:
        """`looks` replace the model's own, if it knows objects."""
        if not (self.config.objects and self._detector and self._encoder):
            pixels = photo.resized((self.config.preprocessing.size,) * 2, box)
            return Embedding(pixels, self._encoder(pixels) if self._encoder else np.empty(0, np.int8))
        for patches in looks or self.config.objects.looks:
            pixels = photo.resized(look_size(box or (0, 0, *photo.size), patches), box)
            tokens = self._encoder(pixels)
            detected = self._detector.run(image=pixels[None], features=tokens[None])
            if is_close_up(detected["boxes"], detected["priors"]):
                break
        return Embedding(pixels, tokens, detected)

    def outputs(self, embedding: Embedding, boxes: Floats | None = None) -> dict[str, Floats]:
        """All that the network gives, by name, with a first axis for the boxes, or of one."""
        given = {} if boxes is None else {"boxes": boxes, "priors": np.ones(len(boxes), np.float32)}
        inputs: dict[str, Any] = {"image": embedding.pixels[None], "features": embedding.tokens[None]}
        inputs |= {**embedding.detected, **given}
        if self._decoder:
            inputs |= _in_chunks(self._decoder, inputs)
        return latest(self._network.run(**inputs))

    def decode(self, embedding: Embedding, boxes: Floats | None = None) -> Prediction:
        """`boxes` (K x 4 fractions of the picture) take the place of the detector's."""
        if boxes is not None and not self.config.objects:
            raise UsageError(f"{self.name}: {KNOWS_NO_OBJECTS}")
        outputs, missing = self.outputs(embedding, boxes), np.empty(0, np.float32)
        if boxes is not None:  # a taught stage may have added its own
            outputs = {name: values[: len(boxes)] for name, values in outputs.items()}
        maps, logits = outputs.get("maps", missing), outputs.get("evidence", missing)  # the stored graphs' names
        rows = 1 if self.config.action_blind else len(self.actions)
        if maps.ndim != 4 or not maps.size or not logits.shape == maps.shape[:2] == (len(maps), rows):
            raise ModelError(f"{self.name}: the network's outputs don't match its {len(self.actions)} labels")
        if not np.isfinite(maps.sum() + logits.sum()):
            raise ModelError(f"{self.name}: the network gave values that are not finite")
        if not self.config.objects:
            return Prediction(maps[0], logits[0])
        found = [outputs.get(name, missing) for name in Candidates._fields]
        candidates = Candidates._make(found)
        if {len(each) for each in found} != {len(maps)} or candidates.names.shape[1:] != (
            len(self.config.objects.names) + 1,
        ):
            raise ModelError(f"{self.name}: the network's outputs don't match its names of objects")
        return Prediction(maps, logits, candidates)

    def ground(self, photo: Photo, window: Window | None = None, actions: Iterable[str] | None = None) -> Grounding:
        """By default, every action in the whole photo."""
        window, wanted = window or Window.of(photo), self.match_actions(actions)
        embedding = self.embed(photo, window.box)
        return self.result(photo, window, self.decode(embedding), wanted, survey=embedding.detected.get("survey"))

    def result(
        self,
        photo: Photo,
        window: Window,
        prediction: Prediction,
        actions: Sequence[str],
        ids: Mapping[int, int] | None = None,
        masks: Mapping[int, Mask] | None = None,
        followed: Followed | None = None,
        survey: Floats | None = None,
    ) -> Grounding:
        """`ids` say which candidates are objects, in their order. By default the kept ones, counted from the best.

        `masks` are exact ones that some of them have already. A stream's are `followed`, and parted by depth already.
        The detector's `survey` adds heat where no object was found.
        """
        if (candidates := prediction.candidates) is None:
            return Grounding(photo, window, actions, partial(self._affordance, window, prediction))
        assert self.config.objects
        if ids is None:
            best = (index for index in np.argsort(-candidates.scores, kind="stable").tolist() if candidates.kept[index])
            ids = {index: id for id, index in enumerate(best, start=1)}
        to_part = [] if followed else [index for index in ids if index not in (masks or {})]
        taught = [each.action for each in self.config.teaching.actions] if self.config.teaching else []
        surveyed = {} if survey is None else dict(zip(self.actions, survey[0].transpose(2, 0, 1), strict=False))
        untaught = {action: grid for action, grid in surveyed.items() if action not in taught}
        assembly = self._assembly(window, prediction, to_part, followed, untaught)
        objects = tuple(assembly.object(index, id, actions, (masks or {}).get(index)) for index, id in ids.items())
        unused_ids = followed.unused_ids if followed else count(max(ids.values(), default=0) + 1)
        closer = CloserLook(partial(self._under, photo, window, actions), unused_ids)
        scene = Scene(objects, self.config.objects.names, closer, [*taught, *self.config.zero_shot])
        return Grounding(photo, window, actions, assembly.joined, scene)

    def _assembly(
        self,
        window: Window,
        prediction: Prediction,
        to_part: Sequence[int],
        followed: Followed | None = None,
        survey: Mapping[str, Floats] | None = None,
    ) -> Assembly:
        maps, logits, candidates = prediction
        assert candidates
        if to_part and isinstance(window.depth, AlignedDepth):
            candidates, maps = part_by_depth(candidates, maps, to_part, window.depth, window.box)
        return Assembly(self.config, window, candidates, maps, logits, followed, survey)

    def _affordance(self, window: Window, prediction: Prediction, action: str) -> Affordance:
        index = 0 if self.config.action_blind else self.actions.index(action)
        score = float(self.config.calibration.score(prediction.logits[index]))
        zero_shot = action in self.config.zero_shot  # a guess can say where, but not whether
        grid = Prediction(prediction.maps[index], prediction.logits).scaled_maps()
        return Affordance(
            action, score, zero_shot or score > self.config.calibration.threshold, grid, window, zero_shot
        )

    def _under(self, photo: Photo, window: Window, actions: Sequence[str], point: Point, id: int) -> Object | None:
        """The best box that the detector has for this pixel: close up first, then in the whole window."""
        assert self.config.objects
        for near in windows_round(point, window):
            embedding = self.embed(photo, near.box, self.config.objects.looks[-1:])
            prediction = self.decode(embedding, boxes_under(point, near, embedding.detected))
            assert prediction.candidates
            indices = plausible(prediction.candidates, near, window)
            assembly = self._assembly(near, prediction, indices)
            for index in indices:
                if (found := assembly.object(index, id, actions)).extent.level(*point) > 0.5:
                    return found
        return None


def _in_chunks(decoder: Session, inputs: Mapping[str, Any]) -> dict[str, Floats]:
    """Each chunk's outputs are copied at once, since they hold on to the runtime's own memory."""
    count, joined = len(inputs["boxes"]), dict[str, Floats]()
    step = min(_BOXES_AT_ONCE, 1 + _BOXES_TIMES_TOKENS // inputs["features"].shape[1])
    for start in range(0, count, step):
        chunk = slice(start, start + step)
        outputs = decoder.run(**{**inputs, "boxes": inputs["boxes"][chunk], "priors": inputs["priors"][chunk]})
        for name, values in latest(outputs).items():
            if name not in joined:
                joined[name] = np.empty((count, *values.shape[1:]), values.dtype)
            joined[name][chunk] = values
    return joined


def latest(outputs: Mapping[str, Floats]) -> dict[str, Floats]:
    """A graph that reads `x` calls its own `new_x`."""
    return {name.removeprefix("new_"): values for name, values in outputs.items()}
