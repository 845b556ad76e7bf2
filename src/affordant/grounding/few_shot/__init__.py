"""New actions from a few marked photos, with no gradient descent and no PyTorch."""
