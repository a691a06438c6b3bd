"""ConvNetJS's JSON, both ways. A model predicts the same on either side."""

from jaxnet.formats.convnetjs.reader import load
from jaxnet.formats.convnetjs.writer import save, to_json

__all__ = ["load", "save", "to_json"]
