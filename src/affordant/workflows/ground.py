"""`affordant.ground`."""

import logging
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path

from affordant.errors import AffordantError, InputError, MissingExtraError, UsageError, require_extra
from affordant.io.depth import Unit, describe_unit
from affordant.io.frames import ANY_TOPICS, Topics, is_bag, is_video
from affordant.parallel import MAX_WORKERS, share_cores
from affordant.progress import Track, silent
from affordant.structures.choice import EVERY_OBJECT, Choice
from affordant.structures.grounding import Grounding
from affordant.structures.names import listed
from affordant.structures.records import Record
from affordant.structures.window import parse_box
from affordant.workflows.arguments import CameraSource, Names, PathLike, Paths, optional_path, read_calibration
from affordant.workflows.batch.finding import depth_finder, find_photos
from affordant.workflows.batch.job import Done, Job
from affordant.workflows.batch.outputs import is_output
from affordant.workflows.batch.photos import ground_photos
from affordant.workflows.batch.recordings import ground_recording
from affordant.workflows.batch.tables import COCO_FILE, OBJECTS_FILE, PARQUET_FILE
from affordant.workflows.loading import load_grounder
from affordant.workflows.outcome import Outcome

log = logging.getLogger(__name__)


@dataclass
class Batch(Outcome):
    """
    Attributes:
        records: One for each photo or frame, chosen object and action, as `affordant ground --json` prints them.
            What was passed to `on_photo` or `on_frame` is not kept here.
        photos: How many photos have a result.
        reused: How many of those were in `out` already.
        frames: How many frames of videos, bags and webcams have a result.
    """

    records: list[Record] = field(default_factory=list, repr=False)
    photos: int = 0
    reused: int = 0
    frames: int = 0


def ground(
    inputs: Paths = (),
    actions: Names = None,
    *,
    model: PathLike = "accurate",
    parts: Names = None,
    objects: Names = None,
    at: str | Sequence[float] | None = None,
    by_object: bool = False,
    box: str | Sequence[float] | None = None,
    depth: PathLike | None = None,
    camera: CameraSource = None,
    depth_unit: Unit | None = None,
    out: PathLike | None = None,
    pictures: bool = True,
    parquet: bool = False,
    coco: bool = False,
    webcam: int | None = None,
    follow: bool | None = None,
    topics: Topics = ANY_TOPICS,
    threads: int | None = None,
    device: str = "cpu",
    ray: str | None = None,
    on_photo: Callable[[list[Record]], object] | None = None,
    on_frame: Callable[[Grounding], object] | None = None,
    track: Track = silent,
) -> Batch:
    """Ground photos, folders of photos, videos and bags. For one photo's heatmaps, use `load().ground`.

    Args:
        actions: Only these actions.
        parts: Guess where these parts are, such as "the lid". Needs the `phrase` extra.
        objects: Names of objects, or "all". Records and pictures are then of each such object. A photo that has none
            has no records, which is logged and is no error.
        at: Likewise the object under the pixel (x, y). In a video, that is a pixel of the first frame.
        by_object: Where no object is asked for, give photos' records for every object, if the model knows objects.
        box: Look only at (left, top, right, bottom), in pixels of the upright photo.
        depth: One photo's depth file, or a folder of depth files named like the photos or one video's frames.
        camera: A `Camera`, its file, or "fx,fy,cx,cy".
        out: Write pictures and tables in this folder. Called again, only new and changed photos are done.
        pictures: Write overlays, heatmaps and point clouds.
        parquet: Write the photos' results as results.parquet.
        coco: Write the photos' regions as results.coco.json, and their objects as objects.coco.json.
        webcam: Ground the camera of this number, until Ctrl-C.
        follow: Keep points steady from frame to frame, and give regions ids. By default on for videos and webcams
            only. Photos are then the frames of one scene for each folder, in the order of their numbers or times.
        ray: Share the photos over the Ray cluster at this address.
        on_photo: Called with each photo's records, in order. With it, memory stays flat however many there are.
        on_frame: Likewise with each frame's result.
    """
    paths = [Path(each) for each in ([inputs] if isinstance(inputs, str | os.PathLike) else inputs)]
    corners, depth, out = None if box is None else parse_box(box), optional_path(depth), optional_path(out)
    choice = Choice.parse(objects, at)
    recorded = dict.fromkeys(path for path in paths if is_video(path) or is_bag(path))
    recordings: list[Path | int] = [path for path in recorded if not is_output(path)]
    recordings += [] if webcam is None else [webcam]
    found = find_photos(named := [path for path in paths if path not in recorded], depth)
    first = list(islice(found, MAX_WORKERS))
    tables = [name for name, is_asked in ((PARQUET_FILE, parquet), (COCO_FILE, coco)) if is_asked]

    has_bag = any(isinstance(each, Path) and is_bag(each) for each in recordings)
    wrong_calls = {
        "give at least one photo, folder, video or bag (affordant's own outputs don't count)": not (
            first or recordings
        ),
        f"--out {out}: a file, where a folder is needed": out and out.exists() and not out.is_dir(),
        "--parquet and --coco are for photos, and need --out": tables and not (out and first),
        "--depth is for photos, or for one video; a bag brings its own depth": (
            depth and recordings and (first or has_bag or webcam is not None or len(recordings) > 1)
        ),
        "--ray is for photos, each by itself; leave out videos, bags and --follow": ray and (recordings or follow),
        "--ray shares work over CPU cores; leave --device out": ray and device != "cpu",
        "--depth and --camera go together, and --depth-unit needs them": (
            not has_bag and (bool(depth) != bool(camera) or (depth_unit and not depth))
        ),
    }
    if cause := next((cause for cause, is_wrong in wrong_calls.items() if is_wrong), None):
        raise UsageError(cause)
    if parquet:
        require_extra("parquet", "--parquet", "pyarrow")

    intrinsics, unit = read_calibration(camera, depth_unit)
    workers, each_gets = share_cores(threads, 1 if follow else len(first))
    grounder = load_grounder(model, threads=1 if ray else each_gets, device=device)
    known = grounder.config.objects
    choice.check(known.names if known else None)
    tables += [OBJECTS_FILE] if coco and known else []
    if guessed := listed(parts):
        grounder = grounder.with_parts(guessed)
        log.info("Zero-shot guesses, from the words alone: %s", ", ".join(guessed))
    wanted = grounder.predictor.match_actions([*listed(actions), *guessed])
    job = Job(grounder, wanted, corners, intrinsics, unit, out and out.absolute(), pictures, follow, choice)
    batch = Batch()

    if first:
        find_depth = depth_finder(depth, len(first) == 1, named) if depth else None
        photos = chain(first, found)
        on_photos = replace(job, choice=Choice((EVERY_OBJECT,))) if by_object and known and not choice else job
        with closing(
            ground_photos(on_photos, photos, find_depth=find_depth, workers=workers, ray=ray, table_names=tables)
        ) as results:
            _gather(track(results, "Grounding") if len(first) > 1 else results, batch, on_photo or batch.records.extend)
        if out and batch.photos:
            reused = f"; {batch.reused} were there already" * bool(batch.reused)
            total = batch.photos + len(batch.errors)
            log.info("Wrote the results of %d of %d photos to %s%s", batch.photos, total, out, reused)
    for source in recordings:
        try:
            name, is_found = source if isinstance(source, Path) else "the webcam", not choice
            with closing(ground_recording(job, source, depth, topics)) as frames:
                for result in track(frames, f"Grounding {name}"):
                    batch.frames, is_found = batch.frames + 1, is_found or bool(result.chosen)
                    if on_frame:
                        on_frame(result)
                    else:
                        batch.records += result.records()
            if not is_found:
                log.warning("%s: no %s was found in any frame.", name, choice)
        except (InputError, MissingExtraError) as error:
            batch.fail(error)
    return batch


def _gather(results: Iterable[Done], batch: Batch, on_photo: Callable[[list[Record]], object]) -> None:
    units: set[float] = set()
    for done in results:
        if isinstance(entry := done.result, AffordantError):
            batch.fail(entry)
            continue
        batch.photos, batch.reused = batch.photos + 1, batch.reused + done.is_reused
        if entry.depth_unit and entry.depth_unit not in units:
            units.add(entry.depth_unit)
            log.info("Reading depth in units of %s.", describe_unit(entry.depth_unit))
        if entry.missing:
            log.warning("%s: %s.", entry.image, entry.missing)
        on_photo(entry.records)
