"""`affordant ground` and `affordant demo`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import affordant
from affordant.cli.console import only_results_on_stdout, print_json, say, track
from affordant.cli.options import (
    ANY_TOPIC,
    CameraPose,
    CameraSource,
    DepthUnit,
    Device,
    RayAddress,
    RobotFrame,
    Threads,
    TopicOptions,
)
from affordant.cli.results import Presence, print_records
from affordant.io import sample
from affordant.structures.records import Record


def ground(
    *inputs: Path,
    action: list[str] | None = None,
    object: list[str] | None = None,
    at: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    part: list[str] | None = None,
    model: str = "accurate",
    box: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    depth: Path | None = None,
    camera: CameraSource = None,
    depth_unit: DepthUnit = None,
    camera_pose: CameraPose = None,
    frame: RobotFrame = None,
    out: Path | None = None,
    json: bool = False,
    pictures: Annotated[bool, Parameter(negative="--no-pictures")] = True,
    parquet: bool = False,
    coco: bool = False,
    webcam: int | None = None,
    follow: Annotated[bool | None, Parameter(negative="--no-follow")] = None,
    threads: Threads = None,
    device: Device = "cpu",
    ray: RayAddress = None,
    topics: TopicOptions = ANY_TOPIC,
) -> int:
    """Find the objects, and where each action happens on them, in photos, videos and ROS bags.

    Args:
        inputs: Photos, folders to search for photos, videos, and bags.
        action: Only this action. Repeat it for more.
        object: Only objects of this name, such as mug, each with its own results. Repeat it for more, or say all.
        at: Likewise the object under the pixel x,y. In a video, that is a pixel of the first frame.
        part: Guess where a part is, such as "the lid". Needs the phrase extra.
        model: accurate, fast, or a model folder.
        box: Look only at left,top,right,bottom, in pixels of the upright photo.
        depth: The photo's depth file, or a folder of depth files named like the photos or one video's frames. Adds
            3D contacts.
        out: Write overlays, heatmaps and point clouds here. Run again, only new and changed photos are done.
        json: Print one JSON line for each photo or frame, chosen object, and action.
        pictures: With --no-pictures, --out keeps only the photos' results.
        parquet: Also write the photos' results as results.parquet.
        coco: Also write the photos' regions as results.coco.json and their objects as objects.coco.json, with
            run-length masks.
        webcam: Ground this camera, such as 0, until Ctrl-C.
        follow: Keep points steady from frame to frame, and give regions ids. By default on for videos and webcams
            only. Photos are then followed folder by folder, in the order of their numbers or times.
    """
    if box:  # it is one word or four, and what follows are inputs
        words = 1 if "," in box[0].strip(",") else 4
        box, inputs = box[:words], (*inputs, *map(Path, box[words:]))
    presence = Presence()

    def show_photo(records: list[Record]) -> None:
        if json:
            print_json(*records)
        elif records and not out:
            print_records(records)

    def show_frame(result: affordant.Grounding) -> None:
        if json:
            print_json(*result.records())
        elif not (out and pictures):
            presence.add(result)

    try:
        with only_results_on_stdout() if ray else nullcontext():
            batch = affordant.ground(
                inputs,
                action,
                model=model,
                parts=part,
                objects=object,
                at=at,
                by_object=not (json or out),
                box=" ".join(box) if box else None,
                depth=depth,
                camera=camera,
                depth_unit=depth_unit,
                camera_pose=camera_pose,
                frame=frame,
                out=out,
                pictures=pictures,
                parquet=parquet,
                coco=coco,
                webcam=webcam,
                follow=follow,
                topics=topics.chosen,
                threads=threads,
                device=device,
                ray=ray,
                on_photo=show_photo,
                on_frame=show_frame,
                track=track,
            )
    finally:  # Ctrl-C is how a webcam ends
        presence.show()
    return int(bool(batch.errors))


def demo(*, model: str = "accurate", out: Path = Path(), files: bool = False, device: Device = "cpu") -> None:
    """Ground a sample RGB-D frame of a table, and write the picture.

    Args:
        model: accurate, fast, or a model folder.
        out: The folder for the picture.
        files: Also write the frame's own files, which the manual's examples use.
    """
    result, path = affordant.demo(out, model=model, files=files, device=device)
    records = result.records(result.objects) if result.scene else None
    print_records(records or result.records(), f"A table. {sample.TABLE_CREDIT}")
    written = ", ".join([str(path), *(sample.TABLE_FILES if files else ())])
    say(f"Wrote {written}. Now try your own: affordant ground photo.jpg --out results")
