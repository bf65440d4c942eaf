"""Ready-made models of any size. Each is in discrete time by default, so `learn` can use it as a simulator."""

import lazy_loader

# The names are listed in __init__.pyi, and each loads on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
