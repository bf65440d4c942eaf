"""The search for the best policy under limits on measures. `certificates/constrained.py` judges what it finds."""
