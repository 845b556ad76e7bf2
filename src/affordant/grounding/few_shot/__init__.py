"""New actions from a few annotated photos, with no gradient descent and no PyTorch."""
