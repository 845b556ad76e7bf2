"""The command line. Results go to stdout; progress and messages to stderr.

Exit 0: all done. Exit 1: some inputs failed, each named, and the rest were done. Exit 2: a wrong call.
"""

import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from cyclopts import App, CycloptsError, Parameter

from affordant import __version__
from affordant.cli.console import say, showing_messages
from affordant.cli.dataset import dataset
from affordant.cli.evaluate import evaluate
from affordant.cli.export import export
from affordant.cli.grasp import grasp
from affordant.cli.ground import demo, ground
from affordant.cli.label import label
from affordant.cli.prepare import prepare
from affordant.cli.recognize import recognize
from affordant.cli.reproduce import reproduce
from affordant.cli.ros2 import ros2
from affordant.cli.serve import serve
from affordant.cli.teach import teach
from affordant.cli.train import train
from affordant.errors import AffordantError, InputError, OutputError, TrainingError

app = App(
    name="affordant",
    help="Find where on an object an action happens.",
    version=__version__,
    default_parameter=Parameter(negative=()),
    result_action="return_value",
)
for command in (
    demo,
    ground,
    grasp,
    teach,
    serve,
    ros2,
    evaluate,
    label,
    train,
    reproduce,
    dataset,
    prepare,
    recognize,
    export,
):
    app.command(command, sort_key=len(list(app)))


def run(arguments: Sequence[str]) -> int:
    try:
        with showing_messages():
            return app(arguments, exit_on_error=False) or 0
    except CycloptsError:  # already shown
        return 2
    except AffordantError as error:
        say(f"error: {error}")
        return 1 if isinstance(error, InputError | OutputError | TrainingError) else 2
    except KeyboardInterrupt:
        return 130


def main() -> NoReturn:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        code = run(sys.argv[1:])
        sys.stdout.flush()
    except OSError as error:  # stdout's reader, such as `head`, has had enough, or its disk is full
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141 if isinstance(error, BrokenPipeError) else f"error: {error}")
    sys.exit(code)
