from anchormdp.presentation.progress import counter, reporter  # noqa: F401  MOVED
