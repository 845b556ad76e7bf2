"""What pseudo-labels are made from."""

from dataclasses import dataclass
from pathlib import Path

from affordant.grounding.vocabulary import PartTable, read_parts


@dataclass(frozen=True, kw_only=True)
class PseudoLabelSettings:
    part_table: str = "built-in"  # a CSV of part names, or none
    clips: str = ""  # a folder of videos or RGB-D clips of people, in a subfolder for each action
    # What touches the place of an action. A photo shows that a knife is held, but not which verb means that.
    by_hand: tuple[str, ...] = (
        *("hold", "carry", "catch", "drag", "lift", "open", "pick_up", "press", "pull", "push"),
        *("swing", "text_on", "throw", "turn", "type_on"),
    )
    by_body: tuple[str, ...] = ("sit_on", "lie_on")
    by_back: tuple[str, ...] = ("lean_on",)

    def parts(self) -> PartTable:
        if self.part_table == "none":
            return {}
        return read_parts() if self.part_table == "built-in" else read_parts(Path(self.part_table))
