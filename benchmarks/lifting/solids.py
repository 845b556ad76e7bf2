"""The scans as rigid bodies: a mass, a surface, convex pieces to collide with, and a marked handle."""

import subprocess
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import numpy as np
import trimesh
from scans.catalogue import SCANS, Entry, Rod

from affordant.files import atomic, children, sha256


@dataclass(frozen=True, eq=False)
class Solid:
    """Points are metres in the mesh file's frame."""

    name: str
    path: Path
    mass: float
    entry: Entry
    cache: Path

    @cached_property
    def surface(self) -> trimesh.Trimesh:
        textured = trimesh.load_mesh(self.path, process=False, skip_materials=True)
        return trimesh.Trimesh(textured.vertices, textured.faces)  # joined again at the texture's seams

    @cached_property
    def pieces(self) -> list[np.ndarray]:
        """The corners of each convex piece."""
        path = self.cache / "pieces" / f"{self.name}-{sha256(self.path)[:12]}.npz"
        if not path.exists():
            with atomic(path) as partial, TemporaryDirectory() as folder:
                self.surface.export(joined := Path(folder, "surface.ply"))
                subprocess.run([sys.executable, Path(__file__).with_name("decompose.py"), joined, partial], check=True)
        with np.load(path) as stored:
            return list(stored.values())

    @property
    def has_handle(self) -> bool:
        return "handle" in self.entry.parts

    def on_handle(self, points: np.ndarray) -> np.ndarray:
        return self.entry.parts["handle"].holds(points) if self.has_handle else np.zeros(len(points), bool)


def read_solids(meshes: Path, cache: Path) -> dict[str, Solid]:
    """Each NAME.obj, with its kilograms from masses.json.

    A scan that the catalogue lacks has a handle only if handles.json gives it one, as a cylinder in millimetres:
    `{"NAME": {"start": [x, y, z], "end": [x, y, z], "radius": r}}`.
    """
    masses = msgspec.json.decode((meshes / "masses.json").read_bytes(), type=dict[str, float])
    marks = meshes / "handles.json"
    handles = msgspec.json.decode(marks.read_bytes(), type=dict[str, Rod]) if marks.exists() else {}
    entries = SCANS | {name: Entry(name, {"handle": handle}) for name, handle in handles.items()}
    paths = {path.stem: path for path in children(meshes) if path.suffix == ".obj"}
    if missing := sorted(paths.keys() - masses.keys()):
        raise ValueError(f"{meshes / 'masses.json'} has no mass for {', '.join(missing)}")
    return {
        name: Solid(name, path, masses[name], entries.get(name, Entry(name)), cache) for name, path in paths.items()
    }
