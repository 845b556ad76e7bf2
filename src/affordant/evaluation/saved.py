"""A folder of saved heatmaps, laid out like `GT`: <action>/<object>/<photo's name>."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from affordant.datasets import Example
from affordant.datasets.examples import check_folder
from affordant.errors import DatasetError, InputError
from affordant.files import subfolders, walk
from affordant.io.heatmaps import is_heatmap, read_heatmap
from affordant.io.images import read_photo
from affordant.structures.arrays import Floats
from affordant.structures.names import normalise

_LAYOUT = "<action>/<object>/<the photo's name>.png or .npy"


class SavedMaps:
    def __init__(self, folder: Path, examples: Sequence[Example]) -> None:
        """Find each example's file. The object's folder may be left out, where names alone tell the photos apart."""
        self.name, self._folder = str(folder), check_folder(folder)
        filed: dict[tuple[str, str], list[tuple[list[str], Path]]] = defaultdict(list)
        for action in subfolders(folder):
            for path in filter(is_heatmap, walk(action)):
                filed[normalise(action.name), path.stem].append((_names(path.parent.relative_to(action)), path))
        self._files = {each: _closest(each, filed[each.action, each.photo.stem]) for each in examples}
        self._photos: dict[Path, set[bytes]] = defaultdict(set)
        for example, paths in self._files.items():
            for path in paths:
                self._photos[path].add(example.photo_key)
        if not self._photos:
            raise DatasetError(
                f"{folder}: holds no heatmap of these photos. Expected {_LAYOUT}, such as {self._usual(examples[0])}"
            )
        self.unused = [path for files in filed.values() for _, path in files if path not in self._photos]

    def read(self, example: Example) -> Floats:
        """Rows x columns, to be stretched over the whole upright photo."""
        if not (paths := self._files[example]):
            raise InputError(f"{self._usual(example)}: no such heatmap")
        if len(paths) > 1:
            raise InputError(f"{paths[0]} and {paths[1]} are heatmaps of the same photo and action; keep one")
        if len(self._photos[paths[0]]) > 1:
            raise InputError(f"{paths[0]}: several photos have this name; put each heatmap in its photo's folder")
        return read_heatmap(paths[0])

    def problem(self, example: Example) -> str | None:
        """Why the example has no heatmap that can be scored."""
        try:
            rows, columns = self.read(example).shape
        except InputError as error:
            return str(error)
        try:
            is_turned = rows != columns and (rows, columns) == read_photo(example.photo, min_side=1).size
        except InputError:  # whoever scores the photo will report it
            return None
        turned = f"{self._files[example][0]}: {columns} x {rows}, but the upright photo is {rows} x {columns}"
        return turned if is_turned else None

    def _usual(self, example: Example) -> Path:
        return self._folder / example.action / example.object / f"{example.photo.stem}.png"


def _names(folder: Path) -> list[str]:
    return list(map(normalise, folder.parts))


def _closest(example: Example, namesakes: Sequence[tuple[list[str], Path]]) -> list[Path]:
    """The files whose folders below the action's are the photo's own last ones, and that state the most of them."""
    own = _names(example.photo.parent)
    fitting = [each for each in namesakes if each[0] in (own[len(own) - len(each[0]) :], [example.object])]
    depth = max((len(folders) for folders, _ in fitting), default=0)
    return [path for folders, path in fitting if len(folders) == depth]
