"""`ground`'s job: a photo's entry in the ledger, and its pictures."""

import hashlib
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

from PIL import Image

from affordant.files import stamp
from affordant.structures.grounding import Grounding
from affordant.workflows.batch.entry import Entry, pack_mask
from affordant.workflows.batch.job import Job, Task
from affordant.workflows.batch.outputs import write_pictures


class GroundJob(Job[Entry]):
    VIDEO = "overlay.mp4"

    @cached_property
    def conditions(self) -> dict[str, Any]:
        """All that changes an action's result. Which other actions are asked for does not."""
        from importlib.metadata import version  # slow to import, and only `out` needs it

        predictor, pose = self.model.predictor, self.sensor.robot.pose
        return {
            "affordant": version("affordant"),
            "model_digest": predictor.bundle.digest,
            "precision": predictor.compute.arithmetic,
            "backend": predictor.compute.encoder_backend,
            "device": predictor.compute.device,
            "box": self.box,
            "camera": self.sensor.camera and asdict(self.sensor.camera),
            "depth_unit": self.sensor.depth_unit,
            "follow": bool(self.follow),
            **({"objects": sorted(self.choice.names), "at": self.choice.at} if self.choice else {}),
            **({"camera_pose": pose.matrix.tolist(), "frame_id": pose.frame_id} if pose else {}),
        }

    @cached_property
    def settings(self) -> str:
        return hashlib.sha256(ascii(self.conditions).encode()).hexdigest()

    @property
    def run(self) -> dict[str, Any]:
        """What a table says that it is from."""
        return {"id": self.settings[:10], "model": self.model.name, **self.conditions}

    def finish(self, task: Task, stamps: dict[str, Any], result: Grounding, missing: str | None) -> Entry:
        size = list(result.size)
        entry = Entry(task.stem, "", task.name, self.actions, result.records(), size, result.depth_unit, missing)
        if self.out:
            entry = replace(_with_masks(entry, result), settings=self.settings, inputs=stamps)
        if self.out and self.pictures:
            outputs = {path.name: stamp(path) for path in write_pictures(result, self.out, task.stem)}
            entry = replace(entry, outputs=outputs, drawn=self.actions)
        return entry

    def draw(self, result: Grounding, max_side: int) -> Image.Image:
        return result.plot(max_side=max_side)


def _with_masks(entry: Entry, result: Grounding) -> Entry:
    objects = result.objects if result.scene and result.chosen is None else result.chosen or []
    return replace(
        entry,
        objects=[(each.record(), pack_mask(each.extent)) for each in objects],
        masks=[pack_mask(region.extent) for each in result.recorded() for region in each.regions],
    )
