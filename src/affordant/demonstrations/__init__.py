"""From videos and RGB-D clips of people to examples for grounding: where they take a thing is where to act on it."""

from affordant.demonstrations.examples import write_examples
from affordant.demonstrations.finding import Demonstration, find_demonstrations
from affordant.interaction.touch import Touch, find_touch

__all__ = ["Demonstration", "Touch", "find_demonstrations", "find_touch", "write_examples"]
