"""Grounding many files: finding them, sharing out the work, writing the results, and resuming."""
