"""Hands and objects in clips: telling them apart, and finding their contacts."""
