"""Imports a method from outside the package. Only a caller's own `method` argument gets here, never a stored file's."""

import sys
from collections.abc import Mapping
from importlib import import_module, invalidate_caches
from pathlib import Path
from typing import Any

from affordant.errors import UsageError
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
