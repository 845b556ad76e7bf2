"""The grounding paper's own methods: Cross-view-AG and Cross-view-AG+."""
