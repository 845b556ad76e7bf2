"""Scores on AGD20K as papers give them, to show beside our own on that dataset."""

from dataclasses import dataclass
from typing import Any

from affordant.grounding.metrics import ScoringProtocol


@dataclass(frozen=True)
class Published:
    """KLD, SIM and NSS on the original test sets."""

    name: str
    method: str | None  # ours of that name
    learns_from: str
    seen: tuple[float, float, float | None]
    unseen: tuple[float, float, float | None]

    def scores(self, setting: str) -> tuple[float, float, float | None]:
        return self.seen if setting == "Seen" else self.unseen


PUBLISHED = (
    Published("Cross-view-AG+", "cross-view-ag-plus", "action labels", (1.489, 0.342, 0.981), (1.765, 0.279, 0.882)),
    Published("LOCATE", "locate", "action labels", (1.226, 0.401, 1.177), (1.405, 0.372, 1.157)),
    Published("LoopTrans", None, "action labels", (1.088, 0.445, 1.322), (1.247, 0.403, 1.315)),
    Published("WSAG-PLSP (second-hand)", None, "part names, SAM", (0.890, 0.510, 1.547), (1.153, 0.437, 1.418)),
    Published("OOAL (second-hand)", None, "one mask an object", (0.740, 0.577, None), (1.070, 0.461, 1.503)),
)
ORIGINAL_PAIRS = {"Seen": 1675, "Unseen": 540}


def caveat(setting: str, pairs: int, protocol: ScoringProtocol = "published") -> str:
    """Whether a result on so many pairs can be set against the published ones."""
    source = f"The published {setting} figures are on the original test set of {ORIGINAL_PAIRS[setting]} pairs"
    if pairs != ORIGINAL_PAIRS[setting]:
        return f"{source}. These are on {pairs}, so the two don't compare."
    if protocol != "published":
        return f"{source}, under the published protocol. These are under `{protocol}`, so the two don't compare."
    return f"{source}, as these are. Most papers keep the epoch that scores best on it."


def published_record(setting: str, pairs: int, protocol: ScoringProtocol) -> dict[str, Any]:
    rows = [
        {"name": each.name, "learns_from": each.learns_from}
        | dict(zip(("kld", "sim", "nss"), each.scores(setting), strict=True))
        for each in PUBLISHED
    ]
    return {"setting": setting, "caveat": caveat(setting, pairs, protocol), "scores": rows}


def three_decimals(score: float | None) -> str:
    return "-" if score is None else f"{score:.3f}"
