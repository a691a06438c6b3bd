"""From defs to a `Net`: a graph of layers, whose methods are pure functions."""

from jaxnet.net.defs import Def
from jaxnet.net.forward import Params, State
from jaxnet.net.net import Net
from jaxnet.net.summary import Table

__all__ = ["Def", "Net", "Params", "State", "Table"]
