"""The table of grounding methods. It holds import strings, so that listing them needs no PyTorch."""

METHODS = {
    "supervised": "affordant.grounding.methods.supervised:Supervised",
    "watch": "affordant.grounding.methods.watch:Watch",
    "cross-view-ag-plus": "affordant.grounding.methods.cross_view_ag_plus:CrossViewAGPlus",
    "cross-view-ag": "affordant.grounding.methods.cross_view_ag:CrossViewAG",
    "hotspots": "affordant.grounding.methods.hotspots:Hotspots",
    "eil": "affordant.grounding.methods.eil:EIL",
    "spa": "affordant.grounding.methods.spa:SPA",
    "ts-cam": "affordant.grounding.methods.ts_cam:TSCAM",
    "bas": "affordant.grounding.methods.bas:BAS",
    "deepgaze-ii": "affordant.grounding.methods.deepgaze_ii:DeepGazeII",
    "egogaze": "affordant.grounding.methods.egogaze:EgoGaze",
}
