import os
import subprocess
import sys

import pytest

from affordant.errors import AffordantError
from affordant.parallel import in_processes

INTERRUPTED = """
import os, signal, time
from affordant.parallel import in_processes

def work(number):
    if number == 0:
        os.killpg(0, signal.SIGINT)
    time.sleep(30)
    print("went on")

if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        list(in_processes(work, range(4), 2))
    except KeyboardInterrupt:
        print("stopped")
"""


@pytest.mark.skipif(not hasattr(os, "killpg"), reason="needs process groups")
def test_ctrl_c_ends_the_workers_at_once(tmp_path):
    (program := tmp_path / "program.py").write_text(INTERRUPTED)
    done = subprocess.run([sys.executable, program], capture_output=True, text=True, process_group=0)
    assert done.stdout == "stopped\n", done.stderr


def test_a_worker_that_dies_is_named():
    with pytest.raises(AffordantError, match="memory"):
        list(in_processes(os._exit, [1, 1], 2))
