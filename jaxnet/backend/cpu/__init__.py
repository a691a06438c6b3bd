"""Faster forms of the layers for CPUs. Each equals the plain layer, to rounding."""

from jaxnet.backend.cpu.tune import tuned

__all__ = ["tuned"]
