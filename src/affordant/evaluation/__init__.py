"""Scores for models on labelled data, with intervals."""
