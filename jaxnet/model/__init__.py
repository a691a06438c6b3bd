"""A trained `Model`: its inputs, one or more nets with their weights, and its task."""

from jaxnet.model.ensemble import Ensemble
from jaxnet.model.model import History, Model, model_of

__all__ = ["Ensemble", "History", "Model", "model_of"]
