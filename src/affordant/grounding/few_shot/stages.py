"""Which stages follow a base network once it is taught, and running those alone on photos that are encoded already."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from onnx import ModelProto, numpy_helper

from affordant.grounding.few_shot.box_graph import BOX_FITTED, BoxFitted, box_arrays, box_graph
from affordant.grounding.few_shot.graph import few_shot_graph
from affordant.grounding.few_shot.loans import MOST_LENDERS, loans_of
from affordant.grounding.few_shot.naming import Exemplars, naming_graph
from affordant.grounding.few_shot.storage import Arrays
from affordant.grounding.few_shot.support import Encoded, SupportSet
from affordant.grounding.few_shot.unboxed import place_arrays, unboxed_places, unboxed_things
from affordant.grounding.objects.assembly import Assembly
from affordant.grounding.objects.candidates import Candidates
from affordant.grounding.predictor import Prediction, latest
from affordant.parallel import in_order, usable_cores
from affordant.runtime.backends.onnx_runtime import Session
from affordant.runtime.compute import ONE_THREAD
from affordant.runtime.folder import ModelConfig
from affordant.structures.arrays import Floats, fit_within
from affordant.structures.peak import as_heatmap
from affordant.structures.vocabulary import with_names
from affordant.structures.window import Window

_PREVIEW_SIDE = 224


class _Recipe(NamedTuple):
    build: Callable[[], ModelProto]
    arrays: Arrays  # the graph's inputs that come from the examples


@dataclass(frozen=True)
class Stages:
    base: ModelConfig
    fitted: BoxFitted = BOX_FITTED
    # By stage, and whether the action is known. Building and loading one takes longer than running it on ten photos.
    _loaded: dict[tuple[str, bool], Session] = field(default_factory=dict, init=False, repr=False, compare=False)

    def for_actions(self, sets: Mapping[str, SupportSet], labels: Sequence[str]) -> dict[str, ModelProto]:
        return {name: _bound(build(), arrays) for name, (build, arrays) in self._recipes(sets, labels).items()}

    def _recipes(self, sets: Mapping[str, SupportSet], labels: Sequence[str]) -> dict[str, _Recipe]:
        if not sets:
            return {}
        if not self.base.objects:
            return {"taught": _Recipe(partial(few_shot_graph, sets, labels, self.base), {})}
        settings = labels, self.base, self.fitted
        recipes = {"taught": _Recipe(partial(box_graph, list(sets), *settings), box_arrays(sets.values(), self.base))}
        # A known action has its own answer on other objects to lose, so most of its examples must have been missed.
        if missed := {x: own for x, own in sets.items() if own.missed_share > 0.5 * (x in self.base.labels)}:
            build = partial(unboxed_places, list(missed), *settings)
            recipes["unboxed places"] = _Recipe(build, place_arrays(missed.values(), self.base))
        return recipes

    def for_names(self, sets: Mapping[str, Sequence[Exemplars]]) -> dict[str, ModelProto]:
        if not sets:
            return {}
        stages = {"naming": naming_graph(sets, self.base, self.fitted)}
        if missed := {name: own for name, own in sets.items() if any(each.is_missed.any() for each in own)}:
            stages["unboxed things"] = unboxed_things(missed, self._names(sets), self.base, self.fitted)
        return stages

    def decode(self, action: str, support: SupportSet, photos: Sequence[Encoded]) -> Iterator[Arrays]:
        """What the taught network would give for each photo, with this action as its only label."""
        is_known = action in self.base.labels
        # The photos' maps are costly to unpack, so the stages get only the action's own, and then its lenders'.
        read = [self.base.labels.index(action) if is_known else 0]
        read += np.argsort(-loans_of(support))[:MOST_LENDERS].tolist() if self.base.objects else []
        labels = action if is_known else "", *(f"lender {number}" for number in range(1, len(read)))
        alone = replace(self, base=replace(self.base, labels=labels))
        stages = []
        for name, (build, arrays) in alone._recipes({action: support}, [action]).items():
            if not (arrays and (name, is_known) in self._loaded):  # with no arrays, the examples are in the graph
                self._loaded[name, is_known] = _load(build())
            loans = {"loans": np.pad(arrays["loans"][:, read[1:]], ((0, 0), (1, 0)))} if "loans" in arrays else {}
            stages.append((self._loaded[name, is_known], {**arrays, **loans}))
        return _run(stages, photos, *read)

    def decode_name(self, name: str, exemplars: Sequence[Exemplars], photos: Sequence[Encoded]) -> Iterator[Arrays]:
        """The same for a name. `has_name` says which of the boxes get it."""
        number = 1 + self._names([name]).index(name)
        for outputs in _run([(_load(each), {}) for each in self.for_names({name: exemplars}).values()], photos, 0):
            yield {**outputs, "has_name": outputs["names"][:, number] == 1}

    def preview(self, action: str, support: SupportSet, photos: Sequence[Encoded]) -> list[tuple[Floats, float]]:
        """Each photo's heatmap, at a small size, and its score, as the taught model would give them."""
        return [self.answer(outputs) for outputs in self.decode(action, support, photos)]

    def answer(self, outputs: Arrays) -> tuple[Floats, float]:
        """The heatmap and score of outputs with one label."""
        config, maps, logits = replace(self.base, labels=("",)), outputs["maps"], outputs["evidence"]
        if not config.objects:
            (grid,), (score,) = Prediction(maps[0], logits[0]).scaled_maps(), config.calibration.score(logits[0])
            return as_heatmap(grid), float(score)
        candidates = Candidates._make(outputs[name] for name in Candidates._fields)
        size = fit_within((outputs["image"].shape[2], outputs["image"].shape[1]), _PREVIEW_SIDE)
        assembly = Assembly(config, Window(size, (0, 0, *size)), candidates, maps, logits)
        for index in np.flatnonzero(candidates.kept).tolist():
            assembly.object(index, index + 1, config.labels)
        joined = assembly.joined("")
        return joined.heatmap, joined.score

    def _names(self, taught: Iterable[str]) -> list[str]:
        assert self.base.objects
        return list(with_names(self.base.objects.names, taught))


def _bound(model: ModelProto, arrays: Arrays) -> ModelProto:
    """These inputs become weights."""
    for entry in [each for each in model.graph.input if each.name in arrays]:
        model.graph.initializer.append(numpy_helper.from_array(arrays[entry.name], entry.name))
        model.graph.input.remove(entry)
    return model


def _load(stage: ModelProto) -> Session:
    return Session(stage.SerializeToString(), "the taught model", ONE_THREAD)


def _run(stages: Sequence[tuple[Session, Arrays]], photos: Sequence[Encoded], *labels: int) -> Iterator[Arrays]:
    def run(photo: Encoded) -> Arrays:
        values = photo.inputs(*labels)
        for session, arrays in stages:
            values |= latest(session.run(**values, **arrays))
        return values

    return in_order(run, photos, usable_cores())
