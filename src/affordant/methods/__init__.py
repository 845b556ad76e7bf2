"""What can be trained. The tables hold import strings, so that listing the methods needs no PyTorch."""

_GROUNDING, _RECOGNITION = "affordant.methods.grounding_paper", "affordant.methods.recognition_paper"

FOR_PHOTOS = {
    "supervised": "affordant.methods.supervised:Supervised",
    "watch": "affordant.methods.watch:Watch",
    "cross-view-ag-plus": f"{_GROUNDING}.cross_view_ag_plus:CrossViewAGPlus",
    "cross-view-ag": f"{_GROUNDING}.cross_view_ag:CrossViewAG",
    "hotspots": f"{_GROUNDING}.hotspots:Hotspots",
    "eil": f"{_GROUNDING}.eil:EIL",
    "spa": f"{_GROUNDING}.spa:SPA",
    "ts-cam": f"{_GROUNDING}.ts_cam:TSCAM",
    "bas": f"{_GROUNDING}.bas:BAS",
    "deepgaze-ii": f"{_GROUNDING}.deepgaze_ii:DeepGazeII",
    "egogaze": f"{_GROUNDING}.egogaze:EgoGaze",
}

FOR_CLIPS = {
    "sensorimotor": "affordant.methods.sensorimotor:Sensorimotor",
    "appearance-cnn": f"{_RECOGNITION}.single_stream:AppearanceCNN",
    "affordance-cnn": f"{_RECOGNITION}.single_stream:AffordanceCNN",
    "affordance-cnn-lstm": f"{_RECOGNITION}.single_stream:AffordanceCNNLSTM",
    "gtm-ls": f"{_RECOGNITION}.gtm:LateFusion",
    "gtm-ssl": f"{_RECOGNITION}.gtm:SlowSingleLevel",
    "gtm-sml": f"{_RECOGNITION}.gtm:SlowMultiLevel",
    "gst-ls": f"{_RECOGNITION}.gst:LateSynchronous",
    "gst-la": f"{_RECOGNITION}.gst:LateAsynchronous",
    "gst-ssl": f"{_RECOGNITION}.gst:SlowFusion",
    "product-rule": f"{_RECOGNITION}.classical:ProductRule",
    "svm": f"{_RECOGNITION}.classical:SupportVectors",
    "naive-bayes": f"{_RECOGNITION}.classical:NaiveBayes",
}
