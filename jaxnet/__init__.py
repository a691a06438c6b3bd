"""Small and medium neural networks on JAX, from a short list of layer definitions."""

import lazy_loader

# Each name in __init__.pyi loads on first use, so a program waits only for what it needs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
