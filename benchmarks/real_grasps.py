"""Grasps on real depth: whether they are on the handles in `tabletops/`, how still they are in a clip, and their time.

python benchmarks/real_grasps.py handles --sheet handles.jpg
python benchmarks/real_grasps.py steadiness
python benchmarks/real_grasps.py speed --model fast
"""

import argparse
import timeit
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from common import DATA, print_table
from lifting.consistency import wander
from PIL import Image, ImageDraw
from scans.writing import write_picture
from scenes import LABELS

import affordant
from affordant.datasets.kinds import read_kinds
from affordant.datasets.scene_labels import read_labels
from affordant.datasets.scenes import gather_scenes
from affordant.structures.boxes import ious
from affordant.structures.pose import moved

GRIPPER = affordant.Gripper()
WAY_IN, NOISE, STRAY_PIXELS = 0.1, 0.002, 10  # a collision is more pixels than that, further inside the swept hand
TILE, COLUMNS = 300, 6


def ground(model: affordant.GroundingModel, photo: Path) -> affordant.Grounding:
    folder = photo.parents[1]
    camera = affordant.Camera.load(folder / "camera.json")
    return model.ground(photo, depth=folder / "depth" / f"{photo.stem}.png", camera=camera)


def verdict(result: affordant.Grounding, grasp: affordant.Grasp, handle: np.ndarray) -> str:
    """By the raw depth, and a model-labelled mask of the handle."""
    local, boxes = moved(np.linalg.inv(grasp.pose), result.cloud()[0])[..., None, :], GRIPPER.boxes(grasp.width)
    swept = boxes + np.array([[NOISE, NOISE, -WAY_IN], [-NOISE] * 3])
    if ((local > swept[:, 0]) & (local < swept[:, 1])).all(axis=-1).sum() > STRAY_PIXELS:
        return "collides"
    corner = np.array([boxes[0, 1, 0], grasp.width / 2, boxes[0, 1, 2]])
    is_between = ((local < corner) & (local > [*-corner[:2], boxes[2, 0, 2]])).all(axis=-1)[..., 0]
    return "on the handle" if is_between.any() and handle[is_between].mean() >= 0.4 else "on another part"


def judge_handles(model: affordant.GroundingModel) -> Iterator[tuple[str, Image.Image]]:
    for scene in gather_scenes(sorted(DATA.glob("tabletops/*/color")), read_labels(LABELS), read_kinds()):
        result = ground(model, Path(scene.photo))
        for labelled in scene.objects:
            if not (parts := [each.area.bitmap(scene.size) for each in labelled.parts if each.name == "handle"]):
                continue
            overlaps = ious([labelled.box], [each.box for each in result.objects])[0]
            found = result.objects[overlaps.argmax()] if overlaps.max(initial=0) >= 0.5 else None
            grasps = found["hold"].grasps(GRIPPER) if found else []
            said = verdict(result, grasps[0], np.any(parts, axis=0)) if grasps else "no grasp" if found else "not found"
            yield said, tile(result.plot("hold", objects=found or [], grasps=grasps[:1]), labelled.box, said)


def tile(picture: Image.Image, box: tuple[int, int, int, int], caption: str) -> Image.Image:
    middle, reach = np.reshape(box, (2, 2)).mean(axis=0), max(box[2] - box[0], box[3] - box[1]) / 2 + 50
    cut = picture.crop((*(middle - reach), *(middle + reach))).resize((TILE, TILE))
    ImageDraw.Draw(cut).text((4, 2), caption, "white", font_size=16, stroke_width=2, stroke_fill="black")
    return cut


def report_handles(model: affordant.GroundingModel, sheet_path: Path | None) -> None:
    verdicts, tiles = zip(*judge_handles(model), strict=True)
    print_table([f"Of {len(verdicts)} model-labelled handles", ""], Counter(verdicts).most_common())
    if sheet_path:
        sheet = Image.new("RGB", (COLUMNS * TILE, -(-len(tiles) // COLUMNS) * TILE))
        for number, each in enumerate(tiles):
            sheet.paste(each, (number % COLUMNS * TILE, number // COLUMNS * TILE))
        write_picture(sheet_path, np.asarray(sheet), quality=90)


def report_steadiness(model: affordant.GroundingModel) -> None:
    folder, tracks = DATA / "rgbd" / "realsense-clip", defaultdict(list)
    camera = affordant.Camera.load(folder / "camera.json")
    for result in model.stream(folder / "color", depth=folder / "depth", camera=camera):
        for each in result.objects:
            tracks[each.id, each.name].append(each["hold"].grasps(GRIPPER))
    rows = []
    for (id, name), frames in tracks.items():
        poses = [grasps[0].pose for grasps in frames if grasps]
        reasons = Counter(grasps.reason for grasps in frames if not grasps).most_common(1)
        rows.append([id, name, len(frames), len(poses), *(wander(poses).round(1) if poses[1:] else "--"), reasons])
    print_table(["Object", "Name", "Frames", "With a grasp", "Most mm", "Most degrees", "Else"], rows)


def report_speed(model: affordant.GroundingModel) -> None:
    results = [ground(model, photo) for photo in sorted(DATA.glob("tabletops/*/color/*.jpg"))]
    holds = [each["hold"] for result in results for each in result.objects if each["hold"].present]
    times = [1000 * np.median(timeit.repeat(hold.grasps, number=1, repeat=3)) for hold in holds]
    summary = np.round([np.median(times), np.mean(times), *np.percentile(times, (90, 100))], 1)
    print_table(["Objects", "Median ms", "Mean", "90th percentile", "Worst"], [[len(holds), *summary]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=["handles", "steadiness", "speed"])
    parser.add_argument("--model", default="accurate")
    parser.add_argument("--sheet", type=Path, help="draw each handle's grasp here")
    options = parser.parse_args()
    model = affordant.load(options.model)
    if options.measure == "handles":
        report_handles(model, options.sheet)
    else:
        {"steadiness": report_steadiness, "speed": report_speed}[options.measure](model)


if __name__ == "__main__":
    main()
