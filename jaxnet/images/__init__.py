"""Images from folders and array files, and a convnet to start from."""

from jaxnet.data import Images
from jaxnet.images.loading import load
from jaxnet.images.recipe import convnet, fit

__all__ = ["Images", "convnet", "fit", "load"]
