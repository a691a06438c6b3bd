"""Export to ONNX, for runtimes in other languages. It needs the extra `jaxnet-nn[onnx]`."""

from jaxnet.formats.onnx.tables import table_inputs
from jaxnet.formats.onnx.writer import save, to_onnx

__all__ = ["save", "table_inputs", "to_onnx"]
