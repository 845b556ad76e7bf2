"""`affordant ground` and `affordant demo`."""

import time
from collections.abc import Iterable
from contextlib import closing, nullcontext
from itertools import chain, count, islice
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import affordant
from affordant.cli.console import only_results_on_stdout, print_json, say, track
from affordant.cli.options import (
    ANY_TOPIC,
    CameraSource,
    DepthUnit,
    Device,
    RayAddress,
    Threads,
    TopicOptions,
    read_camera_options,
)
from affordant.cli.results import Summary, print_records
from affordant.errors import AffordantError, InputError, MissingExtraError, UsageError
from affordant.io import sample
from affordant.io.depth import describe_unit
from affordant.io.frames import is_bag, is_video
from affordant.io.images import write_image
from affordant.parallel import usable_cores
from affordant.structures.window import parse_box
from affordant.workflows.batch.finding import depth_finder, find_photos
from affordant.workflows.batch.outputs import is_output, output_stem
from affordant.workflows.batch.photos import Job, Outcome, ground_photos

_MAX_WORKERS = 16  # each holds a decoded photo


def ground(
    *inputs: Path,
    action: list[str] | None = None,
    part: list[str] | None = None,
    model: str = "accurate",
    box: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    depth: Path | None = None,
    camera: CameraSource = None,
    depth_unit: DepthUnit = None,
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
    """Show where each action happens in photos, videos and ROS bags.

    Args:
        inputs: Photos, folders to search for photos, videos, and bags.
        action: Only this action. Repeat it for more.
        part: Guess where a part is, such as "the lid". Needs the phrase extra.
        model: accurate, fast, or a model folder.
        box: Look only at left,top,right,bottom, in pixels of the upright photo.
        depth: The photo's depth file, or a folder of depth files named like the photos. Adds 3D contacts.
        out: Write overlays, heatmaps and point clouds here. Run again, only new and changed photos are done.
        json: Print one JSON line for each photo or frame, and action.
        pictures: With --no-pictures, --out keeps only the photos' results.
        parquet: Also write the photos' results as results.parquet.
        coco: Also write the photos' regions as results.coco.json, with run-length masks.
        webcam: Ground this camera, such as 0, until Ctrl-C.
        follow: Keep points steady from frame to frame, and give regions ids. By default on, except for bags.
    """
    if box:  # it is one word or four, and what follows are inputs
        words = 1 if "," in box[0].strip(",") else 4
        box, inputs = box[:words], (*inputs, *map(Path, box[words:]))
    corners = parse_box(" ".join(box)) if box else None
    recorded = dict.fromkeys(path for path in inputs if is_video(path) or is_bag(path))
    recordings: list[Path | int] = [path for path in recorded if not is_output(path)]
    recordings += [] if webcam is None else [webcam]
    found = find_photos(named := [path for path in inputs if path not in recorded], depth)
    first = list(islice(found, _MAX_WORKERS))
    if not (first or recordings):
        raise UsageError("give at least one photo, folder, video or bag (affordant's own outputs don't count)")
    if out and out.exists() and not out.is_dir():
        raise UsageError(f"--out {out}: a file, where a folder is needed")
    if (parquet or coco) and not (out and first):
        raise UsageError("--parquet and --coco are for photos, and need --out")
    if recordings and (depth or ray):
        raise UsageError("--depth and --ray are for photos; a bag brings its own depth")
    if ray and device != "cpu":
        raise UsageError("--ray shares work over CPU cores; leave --device out")
    has_bag = any(isinstance(each, Path) and is_bag(each) for each in recordings)
    if not has_bag and (bool(depth) != bool(camera) or (depth_unit and not depth)):
        raise UsageError("--depth and --camera go together, and --depth-unit needs them")
    intrinsics, unit = read_camera_options(camera, depth_unit)
    # Photos side by side use the cores better than one photo split across them.
    cores = usable_cores() if threads is None else threads
    workers = max(1, min(cores, len(first)))
    each_gets = 1 if ray else threads if workers == 1 else cores // workers
    grounder = affordant.load_grounder(model, threads=each_gets, device=device)
    if part:
        grounder = grounder.with_parts(part)
        say(f"Zero-shot guesses, from the words alone: {', '.join(part)}")
    actions = grounder.predictor.match_actions([*(action or ()), *(part or ())])
    job = Job(grounder, actions, corners, intrinsics, unit, out and out.absolute(), pictures)

    failures = 0
    if first:
        find_depth = depth_finder(depth, len(first) == 1, named) if depth else None
        outcomes = ground_photos(
            job, chain(first, found), find_depth=find_depth, workers=workers, ray=ray, parquet=parquet, coco=coco
        )
        with only_results_on_stdout() if ray else nullcontext():
            failures += _show_photos(track(outcomes, "Grounding") if len(first) > 1 else outcomes, out, json)
    for source in recordings:
        try:
            _ground_recording(job, source, follow, topics, json)
        except (InputError, MissingExtraError) as error:
            say(f"error: {error}")
            failures += 1
    return int(bool(failures))


def _show_photos(outcomes: Iterable[Outcome], out: Path | None, json: bool) -> int:
    done = reused = failures = 0
    units_shown: set[float] = set()
    for outcome in outcomes:
        if isinstance(entry := outcome.result, AffordantError):
            say(f"error: {entry}")
            failures += 1
            continue
        done, reused = done + 1, reused + outcome.is_reused
        if entry.depth_unit and entry.depth_unit not in units_shown:
            units_shown.add(entry.depth_unit)
            say(f"Reading depth in units of {describe_unit(entry.depth_unit)}.")
        if json:
            print_json(*entry.records)
        elif not out:
            print_records(entry.records)
    if out and done:
        say(
            f"Wrote the results of {done} of {done + failures} photos to {out}"
            + f"; {reused} were there already" * bool(reused)
        )
    return failures


def _ground_recording(job: Job, source: Path | int, follow: bool | None, topics: TopicOptions, json: bool) -> None:
    from affordant.workflows.batch.recordings import record_overlay

    camera = job.camera if isinstance(source, Path) and is_bag(source) else None
    stream = job.model.stream(
        source, job.actions, follow=follow, box=job.box, camera=camera, depth_unit=job.depth_unit, topics=topics.chosen
    )
    name = source if isinstance(source, Path) else Path(time.strftime(f"webcam{source}-%Y%m%d-%H%M%S"))
    path = job.out / f"{output_stem(name, job.box)}.overlay.mp4" if job.out and job.pictures else None
    summary = Summary(str(name))
    try:
        with closing(record_overlay(stream, path) if path else stream) as results:
            for result in track(results, f"Grounding {name}"):
                summary.add(result)
                if json:
                    print_json(*result.records())
    finally:
        if summary.frames:
            summary.show(stream, as_table=not (json or path))
        if path and summary.frames and path.exists():
            say(f"Wrote {path}")


def demo(*, model: str = "accurate", out: Path = Path(), device: Device = "cpu") -> None:
    """Ground a sample photo and write the picture.

    Args:
        model: accurate, fast, or a model folder.
        out: The folder for the picture.
    """
    result = affordant.load_grounder(model, device=device).ground(sample.COFFEE)
    print_records(result.records(), f"A cup of coffee ({sample.CREDIT})")
    names = (f"affordant-demo{f'-{number}' if number > 1 else ''}.jpg" for number in count(1))
    path = next(out / name for name in names if not (out / name).exists())
    write_image(path, result.plot())
    say(f"Wrote {path}. Now try your own: affordant ground photo.jpg --out results")
