"""Pictures of models. Each function draws on `ax`, or on a new figure, and returns the figure."""

from jaxnet.plot.inside import activations, filters, gradients
from jaxnet.plot.learning import curves, importances, live, search
from jaxnet.plot.predictions import boundary, confusion, mistakes, predictions

__all__ = [
    "activations",
    "boundary",
    "confusion",
    "curves",
    "filters",
    "gradients",
    "importances",
    "live",
    "mistakes",
    "predictions",
    "search",
]
