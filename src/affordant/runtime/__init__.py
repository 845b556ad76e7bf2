"""The model folder, the encoders, and the back ends that run graphs."""
