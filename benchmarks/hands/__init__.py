"""How the hand model is made: `landmarks` and `outlines` write labels/hands.jsonl.xz, `train` learns from it, and
`validate` scores the result.
"""
