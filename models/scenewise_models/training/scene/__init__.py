"""Training the detector and the relation classifier, and the scenes that they give."""
