"""What the scores come to, in words."""

from collections.abc import Sequence

from affordant.evaluation.bootstrap import LEAST_GROUPS
from affordant.evaluation.report.cases import MAP_SCORES, Group


def by_merit(everything: Group) -> list[str]:
    """The models by their mean rank over the heatmap's scores, and then by the first of those."""
    ranks = [everything.ranked(score) for score in MAP_SCORES]
    return sorted(ranks[0], key=lambda model: sum(each.index(model) for each in ranks))


def conclude(everything: Group, split: str) -> list[str]:
    """The first sentence stands alone."""
    photos = len({case.example.photo_key for case in everything.pairs})
    where = f"On the {split} split's {photos} photo{'s' * (photos != 1)}"
    leader, *others = by_merit(everything)
    if not others:
        hit = everything.mean(leader, MAP_SCORES[-1])
        assert hit
        bounds = f" (95% interval: {hit.low:.0%} to {hit.high:.0%})" * (photos >= LEAST_GROUPS)
        return [f"{where}, the strongest point of {leader} is on the marked part in {hit.mean:.0%} of cases{bounds}."]
    if photos < LEAST_GROUPS:
        return [f"{where}, no difference can be told from noise: that takes at least {LEAST_GROUPS}."]
    rest = [f"{_compared(everything, leader, other)}." for other in others[1:]]
    return [f"{where}, {_compared(everything, leader, others[0])}.", *[" ".join(rest)] * bool(rest)]


def _compared(everything: Group, model: str, other: str) -> str:
    verdicts: dict[int, list[str]] = {1: [], -1: [], 0: []}
    for score in MAP_SCORES:
        difference = everything.difference(model, other, score)
        verdicts[difference.verdict if difference else 0].append(score.title)
    better, worse, unclear = map(_listed, verdicts.values())
    if not (better or worse):
        return f"{model} and {other} differ by no more than noise on any of the heatmap's scores"
    claims = [f"better than {other} on {better}"] * bool(better)
    claims += [f"worse{f' than {other}' * (not better)} on {worse}"] * bool(worse)
    return f"{model} is {', but '.join(claims)}" + f"; on {unclear} they differ by no more than noise" * bool(unclear)


def _listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))
