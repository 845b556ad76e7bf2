"""The `affordant` program: the command line, in a process that starts and ends as soon as it can."""

import atexit
import gc
import os
import sys
from typing import NoReturn


def main() -> NoReturn:
    has_succeeded = False

    @atexit.register  # first, so that it runs after every library's own
    def leave_without_freeing() -> None:
        if has_succeeded:
            sys.stderr.flush()
            os._exit(0)

    # Imports make many objects and no garbage. Frozen, they are passed over by every collection.
    gc.disable()
    from affordant import cli
    from affordant.workflows.loading import never_free_the_latest

    gc.freeze()
    gc.enable()
    never_free_the_latest()
    try:
        cli.main()
    except SystemExit as stop:
        has_succeeded = not stop.code
        raise


if __name__ == "__main__":
    main()
