"""`affordant.ground`."""

import logging
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace

from affordant.errors import AffordantError, require_extra
from affordant.io.depth import Unit
from affordant.io.frames import ANY_TOPICS, Topics
from affordant.parallel import share_cores
from affordant.progress import Track, silent
from affordant.structures.choice import EVERY_OBJECT, Choice
from affordant.structures.grounding import Grounding
from affordant.structures.names import listed
from affordant.structures.pose import PoseSource
from affordant.structures.records import Record
from affordant.structures.window import parse_box
from affordant.workflows.arguments import CameraSource, Names, PathLike, Paths
from affordant.workflows.batch.entry import Entry
from affordant.workflows.batch.ground_job import GroundJob
from affordant.workflows.batch.inputs import Inputs, output_folder, refuse_wrong_calls
from affordant.workflows.batch.job import Done
from affordant.workflows.batch.photos import UnitLog
from affordant.workflows.batch.recordings import run_recordings
from affordant.workflows.batch.resuming import ground_photos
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
    camera_pose: PoseSource | None = None,
    frame: str | None = None,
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
        camera_pose: Give 3D results in the robot's frame: as for `load().ground`, or a folder with each photo's pose.
        frame: For bags, give 3D results in this frame of their /tf.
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
    corners, choice = None if box is None else parse_box(box), Choice.parse(objects, at)
    given, folder = Inputs(inputs, depth, webcam, topics), output_folder(out)
    tables = [name for name, is_asked in ((PARQUET_FILE, parquet), (COCO_FILE, coco)) if is_asked]
    refuse_wrong_calls(
        {
            "--parquet and --coco are for photos, and need --out": tables and not (folder and given.first),
            "--ray is for photos, each by itself; leave out videos, bags and --follow": (
                ray and (given.recordings or follow)
            ),
            "--ray shares work over CPU cores; leave --device out": ray and device != "cpu",
        }
    )
    sensor = given.sensor(camera, depth_unit, camera_pose, frame)
    if parquet:
        require_extra("parquet", "--parquet", "pyarrow")

    workers, each_gets = share_cores(threads, 1 if follow else len(given.first))
    grounder = load_grounder(model, threads=1 if ray else each_gets, device=device)
    known = grounder.config.objects
    choice.check(grounder.predictor.synonyms)
    tables += [OBJECTS_FILE] if coco and known else []
    if guessed := listed(parts):
        grounder = grounder.with_parts(guessed)
        log.info("Zero-shot guesses, from the words alone: %s", ", ".join(guessed))
    wanted = grounder.predictor.match_actions([*listed(actions), *guessed])
    job = GroundJob(
        model=grounder,
        actions=wanted,
        choice=choice,
        sensor=sensor,
        box=corners,
        out=folder,
        pictures=pictures,
        follow=follow,
    )
    batch = Batch()

    if given.first:
        on_photos = replace(job, choice=Choice((EVERY_OBJECT,))) if by_object and known and not choice else job
        with closing(ground_photos(on_photos, given, workers, ray, tables)) as results:
            shown = track(results, "Grounding") if len(given.first) > 1 else results
            _gather(shown, batch, on_photo or batch.records.extend)
        if folder and batch.photos:
            reused = f"; {batch.reused} were there already" * bool(batch.reused)
            total = batch.photos + len(batch.errors)
            log.info("Wrote the results of %d of %d photos to %s%s", batch.photos, total, out, reused)
    keep = on_frame or (lambda result: batch.records.extend(result.records()))
    batch.frames = run_recordings(job, given, batch, keep, track)
    return batch


def _gather(results: Iterable[Done[Entry]], batch: Batch, on_photo: Callable[[list[Record]], object]) -> None:
    log_unit = UnitLog()
    for done in results:
        if isinstance(entry := done.result, AffordantError):
            batch.fail(entry)
            continue
        batch.photos, batch.reused = batch.photos + 1, batch.reused + done.is_reused
        log_unit(entry.depth_unit)
        if entry.missing:
            log.warning("%s: %s.", entry.image, entry.missing)
        on_photo(entry.records)
