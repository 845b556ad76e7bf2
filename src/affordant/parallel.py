"""Spreading work over threads and processes."""

import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

from affordant.errors import AffordantError

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_WORKERS = 16  # each holds a decoded photo


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def share_cores(threads: int | None, jobs: int = MAX_WORKERS) -> tuple[int, int | None]:
    """How many jobs to run side by side, and the threads for each. That uses cores better than splitting one job."""
    cores = usable_cores() if threads is None else threads
    workers = max(1, min(cores, jobs, MAX_WORKERS))
    return workers, threads if workers == 1 else cores // workers


def in_order(work: Callable[[Item], Result], items: Iterable[Item], workers: int) -> Iterator[Result]:
    """`map` on threads, for decoding and inference. It runs only a little ahead of the reader, so memory stays flat."""
    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(workers)
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def ahead(
    items: Iterable[Item], count: int, drop_stale: bool = False, patience: float | None = 1
) -> Generator[Item, None, None]:
    """Iterate on another thread, up to `count` items ahead.

    Args:
        drop_stale: A new item pushes the oldest out.
        patience: Seconds that closing waits for the item in hand, since a live source's may never come.
    """
    ready: deque[Item] = deque(maxlen=count)
    changed, ended, stopped = threading.Condition(), Future[None](), threading.Event()

    def produce() -> None:
        iterator = iter(items)
        try:
            for item in iterator:
                with changed:
                    changed.wait_for(lambda: drop_stale or len(ready) < count or stopped.is_set())
                    ready.append(item)
                    changed.notify()
                if stopped.is_set():
                    break
            if isinstance(iterator, Generator):
                iterator.close()
            ended.set_result(None)
        except BaseException as error:
            ended.set_exception(error)
        with changed:
            changed.notify()

    thread = threading.Thread(target=produce, daemon=True)
    thread.start()
    try:
        while True:
            with changed:
                changed.wait_for(lambda: ready or ended.done())
                if not ready:
                    return ended.result()
                item = ready.popleft()
                changed.notify()
            yield item
    finally:
        with changed:
            stopped.set()
            changed.notify()
        thread.join(patience)


def in_processes(
    work: Callable[[Item], Result], items: Sequence[Item], workers: int | None, set_up: Callable[[], None] | None = None
) -> Iterator[Result]:
    """`map` on processes, for work that holds the interpreter lock. One worker means this process."""
    workers = min(workers or usable_cores(), len(items))
    if workers < 2:
        yield from map(work, items)
        return
    import multiprocessing  # slow to import, and few commands need it
    from concurrent.futures import ProcessPoolExecutor

    context = multiprocessing.get_context("spawn")  # a fork of OpenCV's or ONNX Runtime's threads can deadlock
    lifeline, held = context.Pipe(duplex=False)
    with ProcessPoolExecutor(workers, context, _start_worker, (lifeline, set_up)) as pool, held:
        try:
            pending = deque(pool.submit(work, item) for item in items)
            while pending:
                yield pending.popleft().result()
        except BrokenExecutor as error:
            raise AffordantError("a worker process has died; if memory ran out, use fewer workers") from error
        pool.shutdown()


def _start_worker(lifeline: "Connection[None, None]", set_up: Callable[[], None] | None) -> None:
    """It ends at once when its parent stops or is killed, and doesn't go on with the work in hand."""

    def leave_with_parent() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # a terminal sends Ctrl-C to the workers too
    threading.Thread(target=leave_with_parent, daemon=True).start()
    if set_up:
        set_up()
