"""Cross-view-AG (Luo et al., IJCV) and the methods that its paper compares it with."""
