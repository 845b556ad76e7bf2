import pkgutil
import subprocess
import sys

import affordant
from affordant.cli import app


def test_each_command_has_a_public_function_that_no_module_shadows():
    commands = {
        {"dataset": "check_dataset", "ros2": "run_node"}.get(name, name) for name in app if not name.startswith("-")
    }
    assert commands <= set(affordant.__all__) <= set(dir(affordant))
    assert all(callable(getattr(affordant, name)) for name in affordant.__all__)
    assert commands.isdisjoint(module.name for module in pkgutil.iter_modules(affordant.__path__))


def test_the_way_to_one_photo_imports_nothing_that_only_other_jobs_need():
    code = "import sys, affordant.cli; affordant.ground; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "affordant.workflows.ground" in loaded
    assert loaded.isdisjoint({"cv2", "importlib.metadata", "multiprocessing", "onnx", "rich", "scipy", "torch", "yaml"})
