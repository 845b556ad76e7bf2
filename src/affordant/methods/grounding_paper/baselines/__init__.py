"""The methods that the grounding paper compares itself with."""
