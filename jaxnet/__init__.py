"""Small and medium neural networks on JAX, from a short list of layer definitions."""

from pathlib import Path

import lazy_loader

# In a clone without symbolic links, `layers` and `optim` are found beside this package.
if Path(__file__).with_name("layers").is_file():
    __path__.append(str(Path(__file__).parents[1]))

# Each name in __init__.pyi loads on first use, so a program waits only for what it needs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
