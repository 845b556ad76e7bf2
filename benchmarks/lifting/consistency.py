"""Whether one scene gives one answer: over the noisy frames of a stream, and from two viewpoints."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations

import numpy as np
from common import print_table
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import affordant
from lifting import stereo
from lifting.photography import Picture
from lifting.scenes import Scene, SceneSet, click_on

FRAMES, GRAIN = 20, 2  # and the colour noise that is new in each, in levels
MOST_MILLIMETRES, MOST_DEGREES = 5, 10


def report_steadiness(model: affordant.GroundingModel, scenes: Iterable[Scene]) -> None:
    tracks = [track for scene in scenes for track in _top_poses(model, scene)]
    offered = [track for track in tracks if any(pose is not None for pose in track)]
    moves = np.array([wander(track) for track in offered if all(pose is not None for pose in track)])
    steady = np.count_nonzero((moves < (MOST_MILLIMETRES, MOST_DEGREES)).all(axis=1))
    print(
        f"Simulated. Of {len(tracks)} still objects, {len(offered)} get a grasp in some of {FRAMES} frames and "
        f"{len(moves)} in all. For {steady}, it moves under {MOST_MILLIMETRES} mm and {MOST_DEGREES} degrees.\n"
    )
    _print_spread({"Position, mm": moves[:, 0], "Rotation, degrees": moves[:, 1]}, "Between the two farthest frames")


def wander(poses: Sequence[np.ndarray]) -> np.ndarray:
    """The most millimetres, and the most degrees, between any two of these poses."""
    steps = np.array([np.linalg.inv(one) @ other for one, other in combinations(poses, 2)])
    turns = Rotation.from_matrix(steps[:, :3, :3]).magnitude()
    return np.array([1000 * np.linalg.norm(steps[:, :3, 3], axis=1).max(), np.degrees(turns.max())])


def report_two_views(model: affordant.GroundingModel, every: SceneSet, scenes: Iterable[Scene]) -> None:
    """Each view is grounded with its `camera_pose`. Two views may well choose different places on a part."""
    surfaces, points, grasps = [], [], []
    for scene in scenes:
        pictures = scene.picture, every.second_view(scene)
        results = [
            model.ground(each.colour, depth=each.depth, camera=each.camera, camera_pose=each.camera_pose)
            for each in pictures
        ]
        cloud = results[1].cloud()[0].reshape(-1, 3)
        other_surface = KDTree(cloud[np.isfinite(cloud[:, 0])])
        for target in scene.targets:
            clicks = [click_on(each.instances == target.index) for each in pictures]
            found = [click and result.at(*click) for click, result in zip(clicks, results, strict=True)]
            if None in found or None in (pair := [each["hold"].point_3d for each in found]):
                continue
            points.append(np.linalg.norm(np.subtract(*pair)))
            if _faces(pictures[1], pair[0]):
                surfaces.append(other_surface.query(pair[0])[0])
            if all(both := [each["hold"].grasps() for each in found]):
                grasps.append(np.linalg.norm(np.subtract(*(each[0].position for each in both))))
    rows = {
        "From one view's point to the other's cloud, where it sees that place": surfaces,
        "Between the views' points": points,
        "Between the views' top grasps": grasps,
    }
    _print_spread({name: 1000 * np.array(gaps) for name, gaps in rows.items()}, "Simulated, in the robot's frame, mm")


def _top_poses(model: affordant.GroundingModel, scene: Scene) -> list[list[np.ndarray | None]]:
    """For each object that can be lifted, in each frame."""
    clicks = [target.click for target in scene.targets if target.click and target.liftable]
    tracks: list[list[np.ndarray | None]] = [[] for _ in clicks]
    for result in model.stream(_noisy_frames(scene.picture), objects="all"):
        for click, track in zip(clicks, tracks, strict=True):
            grasps = [] if (found := result.at(*click)) is None else found["hold"].grasps()
            track.append(grasps[0].pose if grasps else None)
    return tracks


def _noisy_frames(picture: Picture) -> Iterator[affordant.Frame]:
    rng = np.random.default_rng(picture.sensor_seed)
    for number in range(FRAMES):
        grain = GRAIN * rng.standard_normal(picture.colour.shape, np.float32)
        colour = (picture.colour + grain).round().clip(0, 255).astype(np.uint8)
        depth = stereo.measure(picture.true_depth, picture.metal, picture.camera, picture.sensor_seed, number)
        yield affordant.Frame(colour, number / 30, depth, picture.camera)


def _faces(picture: Picture, point: Sequence[float]) -> bool:
    """Whether the picture has depth where this point of the world is, with nothing a centimetre or more in front."""
    seen = np.linalg.solve(picture.camera_pose, (*point, 1))[:3]
    x, y = pixel = picture.camera.project(seen).round().astype(int)
    is_inside = ((pixel >= 0) & (pixel < picture.camera.size)).all()
    return bool(is_inside and picture.depth[y, x] and picture.true_depth[y, x] > seen[2] - 0.01)


def _print_spread(rows: dict[str, np.ndarray], title: str) -> None:
    print_table(
        [title, "Objects", "Median", "90th percentile", "Worst"],
        ([name, len(each), *np.percentile(each, (50, 90, 100)).round(1)] for name, each in rows.items()),
    )
