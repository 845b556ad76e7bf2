"""Render the YCB scans in clutter, with exact masks of the objects and their parts.

export MUJOCO_GL=osmesa    # with Debian's libosmesa6
python benchmarks/render_scans.py train MESHES OUT    # a COCO folder, without the four reserved scans
python benchmarks/render_scans.py test MESHES OUT     # all the scans, with depth
python benchmarks/render_scans.py parts MESHES OUT    # a sheet of each scan's parts
python benchmarks/render_scans.py sample MESHES OUT   # the frame in affordant.io.sample
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

from scans.part_sheet import render_part_sheet
from scans.sample_scene import render_sample_scene
from scans.sets import render_pictures
from scans.writing import write_coco

COUNTS = {"train": 400, "test": 30}
SINGLE_PICTURES = {"parts": render_part_sheet, "sample": render_sample_scene}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("job", choices=[*COUNTS, *SINGLE_PICTURES])
    parser.add_argument("meshes", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--count", type=int)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", type=int, default=1)
    options = parser.parse_args()
    if options.out.exists() and any(options.out.iterdir()):
        parser.error(f"{options.out} is not empty")
    if options.job in SINGLE_PICTURES:
        SINGLE_PICTURES[options.job](options.meshes, options.out)
        return
    count = options.count or COUNTS[options.job]
    shares = [range(first, count, options.workers) for first in range(options.workers)]
    with ProcessPoolExecutor(options.workers, get_context("spawn")) as pool:
        done = pool.map(partial(render_pictures, options.meshes, options.out, options.job, options.seed), shares)
        pictures = {name: found for share in done for name, found in share.items()}
    write_coco(options.out / f"{options.job}.json", dict(sorted(pictures.items())))
    print(f"{len(pictures)} pictures in {options.out}")


if __name__ == "__main__":
    main()
