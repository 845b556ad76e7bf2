import os
import subprocess
import sys

import pytest

PROGRAM = """
import os, signal, sys
import affordant
from affordant.io.sample import COFFEE

model = affordant.load("fast", threads=2)
point = model.ground(COFFEE)["hold"].point
stream = model.stream([COFFEE] * 12, follow=False)
next(stream)
if not (child := os.fork()):
    signal.alarm(60)  # a child that hangs must not outlive the test
    assert model.ground(COFFEE)["hold"].point == point
    try:
        next(stream)
    except affordant.AffordantError:
        sys.exit(7)
print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), len(list(stream)))
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_can_use_the_model_and_exits():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert done.stdout.split() == ["7", "11"], done.stderr
