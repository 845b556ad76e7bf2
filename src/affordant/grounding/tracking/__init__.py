"""Steady results from frame to frame. Optical flow carries them along, and the network corrects them."""
