"""Teaching from simulated demonstrations.

    python benchmarks/demonstrations.py [contacts] [teaching] [dev]

`dev` uses the seeds that the method was developed on.
"""

import sys
from itertools import product
from tempfile import TemporaryDirectory

import numpy as np
from common import print_table
from tabletop.objects import PAIRS
from tabletop.recordings import Recording
from tabletop.sensor import CAMERA

import affordant
from affordant.demonstrations import find_touch, write_examples
from affordant.errors import InputError
from affordant.files import cache_folder
from affordant.io.clips import Clip, ClipFrames
from affordant.parallel import in_processes

SEED = 11 if "dev" in sys.argv else 12
ROOT = cache_folder() / "demonstrations"
DRAWS = (11, 13, 14) if "dev" in sys.argv else (12, 22, 23)
TAUGHT = ("knife", "hammer", "brush", "pitcher", "bottle", "cup")


def clip_of(recording: Recording, view: int) -> Clip:
    folder = recording.write(ROOT / str(recording.seed), view)
    return Clip(folder.name, folder / "depth", folder / "rgb", CAMERA)


def contact_error(number: int) -> tuple[str, float, float]:
    recording = Recording(number, *PAIRS[number % len(PAIRS)], seed=SEED)
    clip = clip_of(recording, (number + number // len(PAIRS)) % 3)
    truth = np.load(clip.depth.with_name("truth.npz"))
    try:
        touch = find_touch(ClipFrames(clip))
    except InputError as error:
        return f"{clip.name}: {str(error).split(': ')[-1]}", np.inf, np.inf
    return (
        clip.name,
        np.linalg.norm(truth["contacts"] - touch.points[0], axis=1).min(),
        touch.frame - truth["touch_frame"],
    )


def contacts() -> None:
    found = list(in_processes(contact_error, range(len(PAIRS) * (1 if "dev" in sys.argv else 2)), None))
    errors, frames = np.array([each[1:] for each in found]).T
    row = (
        len(errors),
        f"{np.mean(errors < 0.02):.0%}",
        f"{1000 * np.median(errors):.0f} mm",
        f"{np.mean(abs(frames) <= 2):.0%}",
    )
    print_table(("clips", "within 2 cm", "median error", "time within two frames"), [row])
    print_table(
        ("missed", "by (m)", "frames late"),
        [(name, f"{error:.3f}", late) for name, error, late in found if error >= 0.02],
    )


def teach_and_try(draw: tuple[str, int]) -> list[tuple[bool, bool, bool]]:
    """New people, sizes, colours, tables, headings and places; and a viewpoint that no demonstration had."""
    (name, seed), results = draw, []
    with TemporaryDirectory() as folder:
        write_examples([clip_of(Recording(100 + n, name, "lift", seed), n % 2) for n in range(5)], folder, "take")
        taught = affordant.load(threads=1).teach(folder)
    for number in range(12):
        recording, view = Recording(200 + number, name, "lift", seed), number % 3
        found, truth = taught.ground(next(recording.frames(view))[0])["take"], recording.contacts(view)
        # Between the fingers counts as well: a gripper aims at the middle of what they close on.
        truth = np.vstack([truth, truth.mean(axis=0)])
        metres = np.linalg.norm(CAMERA.project(truth) - found.point, axis=1) * truth[:, 2] / CAMERA.fx
        results.append((metres.min() < 0.03, metres.min() < 0.02, found.present))
    return results


def teaching() -> None:
    found = np.reshape(list(in_processes(teach_and_try, list(product(TAUGHT, DRAWS)), None)), (len(TAUGHT), -1, 3))
    rows = [
        (name, each[:, 0].mean(), each[2::3, 0].mean(), *each[:, 1:].mean(axis=0))
        for name, each in zip(TAUGHT, found, strict=True)
    ]
    rows.append(("mean", *np.mean([row[1:] for row in rows], axis=0)))
    header = "object", "hit (3 cm)", "on the new viewpoint", "within 2 cm", "present"
    print_table(header, [(name, *(f"{each:.2f}" for each in scores)) for name, *scores in rows])


if __name__ == "__main__":
    for part in [each for each in (contacts, teaching) if each.__name__ in sys.argv] or (contacts, teaching):
        part()
