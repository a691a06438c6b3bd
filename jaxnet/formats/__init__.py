"""Files: jaxnet's own, and other libraries'."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, ["convnetjs", "onnx", "shark"])
