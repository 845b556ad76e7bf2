"""A grounding model as one ONNX file: an RGB image of any size in, and points out."""
