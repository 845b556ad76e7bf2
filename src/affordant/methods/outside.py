"""Imports a method from outside the package. Only a caller's own `method` argument gets here, never a stored file's."""

import ast
import hashlib
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from importlib import import_module, invalidate_caches
from pathlib import Path
from typing import Any

from affordant.errors import UsageError
from affordant.files import read_bytes, sha256
from affordant.training.settings import LoopSettings


def is_outside(name: str) -> bool:
    return ":" in name


def load_outside(name: str) -> Any:
    """The class that `module:Class` or `folder/file.py:Class` names. The module may be in the working folder."""
    module_name, _, class_name = name.rpartition(":")
    file = Path(module_name).absolute() if module_name.endswith(".py") else None
    if file and not file.is_file():
        raise UsageError(f"--method {name}: there is no file {file}")
    module_name, folder = (file.stem, file.parent) if file else (module_name, Path.cwd())
    if not all(part.isidentifier() for part in (*module_name.split("."), class_name)):
        raise UsageError(f"--method {name}: expected module:Class or file.py:Class")
    if str(folder) not in sys.path:  # last, so that it hides no installed package; a loader's workers need it too
        sys.path.append(str(folder))
        invalidate_caches()
    try:
        module = import_module(module_name)
    except (ImportError, SyntaxError) as error:
        raise UsageError(f"--method {name}: {module_name} can't be imported: {error}") from error
    if file and Path(module.__file__ or "").resolve() != file.resolve():
        raise UsageError(f"--method {name}: another module is called {module_name} too; rename the file")
    if not isinstance(found := getattr(module, class_name, None), type):
        raise UsageError(f"--method {name}: {module.__file__} has no class {class_name}")
    presets = getattr(found, "presets", None)
    if not (
        presets and isinstance(presets, Mapping) and all(isinstance(each, LoopSettings) for each in presets.values())
    ):
        raise UsageError(f"--method {name}: a method needs `presets`, a dict from one or more names to their settings")
    return found


def source_digest(method: type) -> str:
    """Of the method's file, and of those beside it or in its package that it imports, directly or not."""
    module = sys.modules[method.__module__]
    if not getattr(module, "__file__", None):
        raise UsageError(f"{method.__name__} is in no file, so its runs can't be told apart; save it in a module")
    file = Path(str(module.__file__)).resolve()
    root = file.parents[len(module.__package__.split(".")) if module.__package__ else 0]
    # What lies beside an installed package is other people's.
    own = root / file.relative_to(root).parts[0] if root == Path(sysconfig.get_path("purelib")).resolve() else root
    files = [file]
    for each in files:
        files += sorted({path for path in _imported(each, root) if path.is_relative_to(own)} - set(files))
    return hashlib.sha256(" ".join(map(sha256, files)).encode()).hexdigest()


def _imported(file: Path, root: Path) -> Iterator[Path]:
    """The files below `root` that its import statements name."""
    for node in ast.walk(ast.parse(read_bytes(file))):
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        level, module = getattr(node, "level", 0), getattr(node, "module", None) or ""
        for alias in node.names:
            path = file.parents[level - 1] if level else root
            for part in f"{module}.{alias.name}".strip(".").split("."):
                path /= part
                yield from filter(Path.is_file, (path.with_suffix(".py"), path / "__init__.py"))
