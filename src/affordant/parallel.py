"""Spreading work over threads and processes."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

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
    from concurrent.futures import ProcessPoolExecutor  # slow to import, and few commands need it
    from multiprocessing import get_context

    # A forked copy of a process with OpenCV's or ONNX Runtime's threads can deadlock.
    pool = ProcessPoolExecutor(workers, get_context("spawn"), _start_worker, (set_up,))
    try:
        yield from pool.map(work, items)
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(set_up: Callable[[], None] | None) -> None:
    from multiprocessing import parent_process

    def leave_with_parent() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=leave_with_parent, daemon=True).start()  # a killed parent would leave it waiting
    if set_up:
        set_up()
