"""Cluttered scenes of the YCB scans (Calli et al., 2015; CC BY 4.0), with exact masks of objects and their parts.

`catalogue` says what each scan is and where its parts are. `world` builds the MuJoCo model, `layout` poses it,
`rendering` takes the picture, `textures` and `appearance` vary its look, and `labels` and `writing` make a COCO folder.
"""
