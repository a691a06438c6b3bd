"""Pictures of models. Each function draws on `ax`, or on a new figure, and returns the figure."""

from jaxnet.plot.layers import activations as activations
from jaxnet.plot.layers import filters as filters
from jaxnet.plot.layers import gradients as gradients
from jaxnet.plot.layers import heatmaps as heatmaps
from jaxnet.plot.learning import curves as curves
from jaxnet.plot.learning import importances as importances
from jaxnet.plot.learning import live as live
from jaxnet.plot.learning import search as search
from jaxnet.plot.predictions import boundary as boundary
from jaxnet.plot.predictions import confusion as confusion
from jaxnet.plot.predictions import mistakes as mistakes
from jaxnet.plot.predictions import predictions as predictions
