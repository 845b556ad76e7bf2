"""DETR (Carion et al., 2020) proposes objects, and SAM 2.1 (Ravi et al., 2024) turns boxes into outlines."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor
from torch.nn import functional

from affordant.datasets.kinds import Kinds
from affordant.datasets.scene_labels import SURE, Area, LabelledObject, Part, Scene
from affordant.datasets.scenes import propose
from affordant.io.images import read_photo
from affordant.runtime.backbones import repository_folder
from affordant.structures.arrays import Box, Size
from affordant.structures.boxes import areas
from affordant.structures.mask import Bitmap, label_components
from affordant.training.devices import has_bfloat16
from affordant.training.pretrained import standardise

_DETR_SIZE = 896, 736  # between wide and tall, so that photos can share a batch
_DETR_LEVELS = (0.3, 0.88, 1.0), (0.3, SURE, 0.99)  # its scores run high: from its own to ours
_SAM_SIZE = 1024
_BOXES_AT_ONCE = 48
_LEAST_PART_FIT = 0.65  # or else SAM found no edge there, as between a spanner's shaft and its jaws
_PINHOLE = 0.006  # of a mask's area


class _Teacher:
    def __init__(self, kind: Any, backbone: str, device: str) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self._network = (
            kind.from_pretrained(repository_folder(backbone), use_safetensors=True).float().eval().to(device)
        )
        self._device = device
        self._reduced = torch.autocast(device, torch.bfloat16, enabled=has_bfloat16(device))

    def _pixels(self, scenes: Sequence[Scene], size: Size) -> Tensor:
        photos = (torch.tensor(np.asarray(read_photo(each.photo, max(size)).decoded)) for each in scenes)
        standard = (standardise(photo[None].to(self._device)) for photo in photos)
        return torch.cat(
            [functional.interpolate(each, size[::-1], mode="bilinear", antialias=True) for each in standard]
        )


class Proposer(_Teacher):
    """Adds the objects of COCO's kinds that have no label yet."""

    def __init__(self, kinds: Kinds, device: str) -> None:
        super().__init__(transformers.DetrForObjectDetection, "detr", device)
        self._kinds = kinds

    @torch.inference_mode()
    def __call__(self, scenes: Sequence[Scene]) -> None:
        output = self._network(pixel_values=self._pixels(scenes, _DETR_SIZE))  # in bfloat16 its boxes are pixels off
        scores, classes = output.logits.softmax(2)[..., :-1].max(2)
        centres, sides = output.pred_boxes.split(2, dim=2)
        corners = torch.cat([centres - sides / 2, centres + sides / 2], dim=2).clamp(0, 1)
        for scene, *found in zip(scenes, scores.tolist(), classes.tolist(), corners.tolist(), strict=True):
            for score, number, box in sorted(zip(*found, strict=True), reverse=True):
                kind = self._kinds.find(self._network.config.id2label[number])
                # It calls any surface that fills the picture a table.
                if kind and score > _DETR_LEVELS[0][0] and not (kind.name == "dining table" and areas(box) > 0.5):
                    left, top, right, bottom = np.round(np.multiply(box, scene.size * 2)).astype(int).tolist()
                    propose(scene, kind.name, (left, top, right, bottom), float(np.interp(score, *_DETR_LEVELS)))


class Outliner(_Teacher):
    """Gives an outline to each object, and each part, that has only a box."""

    def __init__(self, device: str) -> None:
        super().__init__(transformers.Sam2Model, "sam", device)

    @torch.inference_mode()
    def __call__(self, scenes: Sequence[Scene]) -> None:
        wanted = [(scene, *self._bare(scene)) for scene in scenes]
        if not (wanted := [each for each in wanted if each[1] or each[2]]):
            return
        with self._reduced:
            embeddings = self._network.get_image_embeddings(
                self._pixels([each[0] for each in wanted], (_SAM_SIZE,) * 2)
            )
        for number, (scene, objects, parts) in enumerate(wanted):
            boxes = [each.box for each in objects] + [part.area.box for part in parts]
            own, outlines = [level[number : number + 1] for level in embeddings], []
            for start in range(0, len(boxes), _BOXES_AT_ONCE):
                outlines += self._outlines(own, boxes[start : start + _BOXES_AT_ONCE], scene.size)
            for each, (outline, _) in zip(objects, outlines, strict=False):
                each.outline = outline
            for part, (outline, fit) in zip(parts, outlines[len(objects) :], strict=True):
                if outline and fit > _LEAST_PART_FIT:
                    part.area = outline

    @staticmethod
    def _bare(scene: Scene) -> tuple[list[LabelledObject], list[Part]]:
        objects = [each for each in scene.objects if each.score >= SURE]
        parts = [part for each in objects for part in each.parts if not (part.area.size or part.is_given)]
        return [each for each in objects if not each.outline], parts

    def _outlines(self, embeddings: list[Tensor], boxes: Sequence[Box], size: Size) -> list[tuple[Area | None, float]]:
        """Of SAM's three answers to a box, the one that fits it best, cut to the box; and how well it fitted."""
        prompts = torch.tensor(boxes, device=self._device) / torch.tensor(size * 2, device=self._device)
        with self._reduced:
            output = self._network(image_embeddings=embeddings, input_boxes=prompts[None] * _SAM_SIZE)
        logits = output.pred_masks[0].float()
        fits = _fits(logits, prompts)
        best = (fits + 0.5 * output.iou_scores[0].float()).argmax(1)
        rows = torch.arange(len(boxes), device=self._device)
        masks = (functional.interpolate(logits[rows, best][None], size[::-1], mode="bilinear")[0] > 0).cpu().numpy()
        return [
            (Area.of(without_pinholes(mask[top:bottom, left:right]), (left, top)), fit)
            for mask, (left, top, right, bottom), fit in zip(masks, boxes, fits[rows, best].tolist(), strict=True)
        ]


def _fits(logits: Tensor, prompts: Tensor) -> Tensor:
    """Boxes x answers x side x side, and boxes x 4 as fractions -> how well each answer's extent fits its box."""
    solid = functional.avg_pool2d((logits > 0).float(), 3, 1, 1) > 0.3  # far specks must not count for the extent
    cells = (torch.arange(logits.shape[-1], device=logits.device) + 0.5) / logits.shape[-1]
    spans = [solid.any(axis) for axis in (2, 3)]
    starts = torch.stack([cells.where(span, 1).amin(2) for span in spans], dim=2)
    ends = torch.stack([cells.where(span, 0).amax(2) for span in spans], dim=2)
    box_starts, box_ends = prompts[:, None].split(2, dim=2)
    shared = torch.minimum(ends, box_ends) - torch.maximum(starts, box_starts)
    around = torch.maximum(ends, box_ends) - torch.minimum(starts, box_starts)
    return shared.clamp(min=0).prod(2) / around.prod(2)


def without_pinholes(mask: Bitmap) -> Bitmap:
    """SAM speckles plain surfaces. The hole in a handle is larger than its specks."""
    holes, _ = label_components(~mask)
    return mask | (np.bincount(holes.ravel())[holes] < _PINHOLE * mask.sum())
