"""The validated model, its builders and its graph structure."""
