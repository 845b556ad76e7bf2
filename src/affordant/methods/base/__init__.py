"""What a method must provide, and what it is given: a base class for photos, one for clips, and shared parts."""
