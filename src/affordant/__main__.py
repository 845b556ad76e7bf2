"""The `affordant` program: the command line, in a process that starts and ends as soon as it can."""

import gc
from typing import NoReturn


def main() -> NoReturn:
    # Imports make many objects and no garbage. Frozen, they are passed over by every collection, the one at exit too.
    gc.disable()
    from affordant import cli

    gc.freeze()
    gc.enable()
    try:
        cli.main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    main()
