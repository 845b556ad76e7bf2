"""Annotation files, one module a format. Coordinates are those of the upright photo, as labelling tools show it."""
