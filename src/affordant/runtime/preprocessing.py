"""Constants that the graphs, the heads and training must agree on."""

import numpy as np

# On the scale of uint8 pixels.
IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
IMAGENET_STD = np.array([0.229, 0.224, 0.225], np.float32) * 255

PATCH = 14  # pixels on the side of a DINOv2 patch
MAX_INPUT_SIZE = 1344  # pixels on a side
WHOLE_PHOTO_TOKENS = 5  # the class token and the registers, which come before the patches
TOKEN_STEP = 1 / 8  # unit-variance tokens are passed and cached as int8 in steps of this size
