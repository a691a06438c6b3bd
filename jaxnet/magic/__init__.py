"""MagicNet: tries many nets on a table, and averages the best."""

from jaxnet.magic.magicnet import MagicNet

__all__ = ["MagicNet"]
