import pytest

pytest.importorskip("embreex")
pytest.importorskip("pyarrow")
from resilience import calls, survive


@pytest.fixture(scope="module")
def commands(tmp_path_factory):
    return calls(tmp_path_factory.mktemp("inputs"), photos=16, clips=2)


@pytest.mark.parametrize("command", ["ground", "prepare", "teach"])  # tests/methods kills a training run
def test_a_rerun_after_kills_and_a_full_disk_equals_an_unbroken_run(commands, command, tmp_path):
    survive(commands[command], tmp_path, kills=2)
