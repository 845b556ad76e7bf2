"""What a method must provide, and what it is given: one base class for photos, and one for clips."""
