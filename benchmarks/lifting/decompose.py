"""Cut a surface into convex pieces: `python decompose.py SURFACE.ply PIECES.npz`.

A program of its own, since importing ONNX Runtime after CoACD crashes.
"""

import sys

import coacd
import numpy as np
import trimesh


def decompose(surface: trimesh.Trimesh) -> list[np.ndarray]:
    """The corners of each piece. CoACD leaves a hollow of up to 3 to 5 mm filled, by the surface's size."""
    coacd.set_log_level("error")
    is_closed = np.unique(surface.edges_sorted, axis=0, return_counts=True)[1].min() > 1
    pieces = coacd.run_coacd(
        coacd.Mesh(surface.vertices, surface.faces),
        threshold=np.clip(0.08 * surface.extents.min(), 0.003, 0.005),
        real_metric=True,
        preprocess_mode="off" if is_closed else "on",  # remeshing fattens a blade by millimetres
        resolution=1000,
        mcts_nodes=8,
        mcts_iterations=20,
        mcts_max_depth=1,
    )
    return [corners for corners, _ in pieces]


if __name__ == "__main__":
    np.savez(sys.argv[2], *decompose(trimesh.load_mesh(sys.argv[1])))
