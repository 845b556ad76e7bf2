"""Pictures of results, from plain arrays."""
