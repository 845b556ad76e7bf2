"""What the grounding paper's methods share: trunks, samplers and the cross-view modules."""
