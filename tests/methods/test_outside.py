import sys
from importlib import import_module

import pytest

from affordant.methods.outside import source_digest

FILES = {
    "own_lab/__init__.py": "",
    "own_lab/method.py": "from . import layers\nclass Method:\n    def loss(self):\n        import own_losses",
    "own_lab/layers.py": "from .parts.widths import WIDTH",
    "own_lab/parts/widths.py": "WIDTH = 8",
    "own_losses.py": "import own_lab.method",
    "notes.py": "",
}


@pytest.mark.parametrize("edited", [name for name in FILES if "__init__" not in name])
def test_an_edit_to_any_file_that_a_method_imports_makes_another_run(edited, tmp_path, monkeypatch):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    try:
        method = import_module("own_lab.method").Method
        before = source_digest(method)
        (tmp_path / edited).write_text(FILES[edited] + "\n# edited")
        assert (source_digest(method) == before) == (edited == "notes.py")
    finally:
        for name in [name for name in sys.modules if name.startswith("own_lab")]:
            del sys.modules[name]
