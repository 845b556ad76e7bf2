"""Objects in a photo: from the detector's and decoder's arrays to results."""
