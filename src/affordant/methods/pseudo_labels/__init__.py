"""Masks for photos that have none, from their names and from people who use such things."""
