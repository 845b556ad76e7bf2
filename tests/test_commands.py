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


def test_importing_the_package_loads_no_command():
    code = "import sys, affordant; print(*(name for name in sys.modules if name.startswith('affordant.w')))"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert set(loaded) == {f"affordant.workflows{name}" for name in ("", ".loading", ".model")}
