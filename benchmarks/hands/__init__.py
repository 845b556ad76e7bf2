"""How the hand model is made: `landmarks` and `outlines` write labels/hands.jsonl.xz, and `train` learns from it."""
