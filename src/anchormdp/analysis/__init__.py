"""Understanding a model and its answer."""
