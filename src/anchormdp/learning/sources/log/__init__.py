"""Records of what was done and what followed, as a source of samples."""
