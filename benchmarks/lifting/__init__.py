"""A referee for grasps: a simulated Franka hand tries to lift scans from frozen, cluttered scenes.

`solids` and `decompose` make rigid bodies of the scans. `hand` and `physics` run one attempt. `dropping` lays out a
scene, `photography` and `stereo` take its picture, `search` finds what can be lifted at all, and `scenes` stores all
that. `planners` propose grasps, `judging` scores them and `pictures` draws an attempt. `consistency` compares the
grasps of several frames of one scene.
"""
