"""Faster forms of the layers for CPUs. Each equals the plain layer, to rounding."""

from jaxnet.layers.cpu.tune import tune

__all__ = ["tune"]
