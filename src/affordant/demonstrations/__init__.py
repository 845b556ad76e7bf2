"""From RGB-D clips of people to examples for grounding: where they touch a thing is where to act on it."""

from affordant.demonstrations.examples import write_examples
from affordant.interaction.touch import Touch, find_touch

__all__ = ["Touch", "find_touch", "write_examples"]
