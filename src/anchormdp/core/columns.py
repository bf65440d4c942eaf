from anchormdp.presentation.columns import label_series, labels_at  # noqa: F401  MOVED
