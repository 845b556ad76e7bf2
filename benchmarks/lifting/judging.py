"""Run planners on scenes, and tabulate what happened."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from common import print_table

from lifting.hand import Grasp
from lifting.physics import Outcome, Result
from lifting.planners import Planner
from lifting.scenes import Scene, Target


@dataclass(frozen=True)
class Attempt:
    scene: int
    target: Target
    grasps: dict[str, Grasp | None]  # by planner; empty for a hidden object
    outcomes: dict[str, Outcome]

    @property
    def counts(self) -> bool:
        return bool(self.target.click) and self.target.liftable

    @property
    def counts_for_handle(self) -> bool:
        return self.counts and self.target.liftable_by_handle

    def failure(self, planner: str) -> str | None:
        outcome = self.outcomes[planner]
        if not outcome.lifted:
            return outcome.result
        return "wrong part" if self.counts_for_handle and not outcome.by_handle else None


def judge(scenes: Iterable[Scene], planners: Mapping[str, Planner]) -> Iterator[Attempt]:
    """What the search ruled out is tried too, as a check on the search."""
    for scene in scenes:
        for target in scene.targets:
            grasps = {name: plan(scene, target) for name, plan in planners.items() if target.click}
            yield Attempt(scene.number, target, grasps, {name: scene.attempt(target, grasps[name]) for name in grasps})


def report(attempts: Sequence[Attempt]) -> None:
    for title, is_reserved in (("Scans that may be tuned on", False), ("Reserved scans", True)):
        chosen = [each for each in attempts if each.target.is_reserved == is_reserved]
        if counted := [each for each in chosen if each.counts]:
            print(f"{title}, simulated. {_ruled_out(chosen)}\n")
            planners = list(counted[0].outcomes)
            _print_successes(counted, planners)
            _print_failures(counted, planners)
            _print_by_scan(counted, planners)


def _ruled_out(attempts: Sequence[Attempt]) -> str:
    seen = [each for each in attempts if each.target.click]
    stuck = [each for each in seen if not each.counts]
    handled = [each for each in seen if each.counts and each.target.has_handle]
    no_handle = [each for each in handled if not each.counts_for_handle]
    lifted = sum(any(outcome.lifted for outcome in each.outcomes.values()) for each in stuck)
    held = sum(any(outcome.by_handle for outcome in each.outcomes.values()) for each in no_handle)
    return (
        f"Of {len(attempts)} objects, {len(attempts) - len(seen)} are hidden and the search ruled out {len(stuck)} "
        f"(a planner lifted {lifted} of those). Of the {len(handled)} others that have a handle, it ruled out "
        f"{len(no_handle)} for lifting by the handle (a planner did so for {held})."
    )


def _print_successes(attempts: Sequence[Attempt], planners: Sequence[str]) -> None:
    def row(planner: str) -> list[str]:
        outcomes = [each.outcomes[planner] for each in attempts]
        by_handle = [each.outcomes[planner].by_handle for each in attempts if each.counts_for_handle]
        untouched = [each.lifted and not each.touched for each in outcomes]
        return [planner, *map(_share, ([each.lifted for each in outcomes], by_handle, untouched))]

    print_table(["Planner", "Lifted", "By the handle", "Lifted, with no touch on the way in"], map(row, planners))


def _print_failures(attempts: Sequence[Attempt], planners: Sequence[str]) -> None:
    counts = [Counter(each.failure(planner) for each in attempts) for planner in planners]
    kinds = [*(kind for kind in Result if kind != Result.LIFTED), "wrong part"]
    print_table(["Failure", *planners], ([kind, *(each[kind] for each in counts)] for kind in kinds))


def _print_by_scan(attempts: Sequence[Attempt], planners: Sequence[str]) -> None:
    def row(name: str) -> list[str]:
        own = [each for each in attempts if each.target.name == name]
        handled = [each for each in own if each.counts_for_handle]
        lifted = [sum(each.outcomes[planner].lifted for each in own) for planner in planners]
        held = [sum(each.outcomes[planner].by_handle for each in handled) for planner in planners]
        return [name, *(f"{a} / {b}" for a, b in zip([len(own), *lifted], [len(handled), *held], strict=True))]

    names = sorted({each.target.name for each in attempts})
    print_table(["Lifted / by the handle", "Attempts", *planners], map(row, names))


def _share(successes: Sequence[bool]) -> str:
    return f"{sum(successes) / len(successes):.1%} ({sum(successes)} of {len(successes)})" if successes else "none"
