"""`map` over a Ray cluster, for work on files that all of its machines can reach."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

from affordant.errors import AffordantError, UsageError, require_extra
from affordant.parallel import Item, Result

log = logging.getLogger(__name__)

_ROUND = 50_000  # items listed and handed out at a time, so that the driver's memory stays flat
_BLOCK = 256  # the most that a dead worker's successor does again
_EXPECTED_CORES = 16  # of a cluster that starts its workers only when tasks wait


def in_order(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    address: str,
    is_work: Callable[[Item], bool] = lambda item: True,
) -> Iterator[Result]:
    """Items that are no work stay here. Ray runs a lost worker's share again, so `work` must be safe to repeat."""
    ray, remaining = _connect(address), iter(items)
    try:
        shared = ray.put(work)
        while batch := list(islice(remaining, _ROUND)):
            results = _spread(ray, shared, [item for item in batch if is_work(item)])
            yield from (next(results) if is_work(item) else work(item) for item in batch)
    finally:
        ray.shutdown()


def _connect(address: str) -> Any:
    require_extra("ray", "--ray", "ray", "pyarrow")
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    import ray
    import ray.data

    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False, include_dashboard=False)
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise UsageError(f"--ray {address}: no cluster answers there ({error})") from error
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    context = ray.data.DataContext.get_current()
    context.execution_options.preserve_order = True
    context.enable_progress_bars = context.print_on_execution_start = False
    return ray


def _spread(ray: Any, shared: Any, items: list[Any]) -> Iterator[Any]:
    from ray import cloudpickle  # what Ray sends every task as; nothing is stored this way

    def run(block: dict[str, Any]) -> dict[str, Any]:
        return {"outcome": [cloudpickle.dumps(_attempt(shared, cloudpickle.loads(item))) for item in block["item"]]}

    if not (cores := int(ray.cluster_resources().get("CPU", 0))):
        log.warning("The cluster has no CPUs yet; waiting for its workers.")
    blocks = min(len(items), max(len(items) // _BLOCK, 4 * (cores or _EXPECTED_CORES)))
    dataset = ray.data.from_items([{"item": cloudpickle.dumps(item)} for item in items], override_num_blocks=blocks)
    for row in dataset.map_batches(run, batch_size=None).iter_rows():
        result, error = cloudpickle.loads(row["outcome"])
        if error:
            raise error
        yield result


def _attempt(shared: Any, item: Any) -> tuple[Any, AffordantError | None]:
    """Ray would wrap our error in one of its own, with a traceback for a message."""
    try:
        return _fetch(shared)(item), None
    except AffordantError as error:
        return None, error


@lru_cache(maxsize=1)
def _fetch(shared: Any) -> Any:
    """Once in each worker, and not for each block: unpacking a job loads its model."""
    import ray

    return ray.get(shared)
