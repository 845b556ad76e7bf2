"""The method of the shipped models: every object in a photo, each with its outline, its name and its own maps."""
