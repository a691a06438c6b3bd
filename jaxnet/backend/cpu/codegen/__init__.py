"""Turns Python that reads like loops over arrays into machine code that XLA can call.

A kernel's source runs once, for exact shapes, and each operation in it emits an instruction.
"""

from jaxnet.backend.cpu.codegen.builder import FLOAT as FLOAT
from jaxnet.backend.cpu.codegen.builder import INT as INT
from jaxnet.backend.cpu.codegen.builder import Index as Index
from jaxnet.backend.cpu.codegen.builder import Span as Span
from jaxnet.backend.cpu.codegen.builder import Value as Value
from jaxnet.backend.cpu.codegen.builder import Variable as Variable
from jaxnet.backend.cpu.codegen.contraction import contract as contract
from jaxnet.backend.cpu.codegen.copying import copy as copy
from jaxnet.backend.cpu.codegen.copying import fill as fill
from jaxnet.backend.cpu.codegen.copying import total as total
from jaxnet.backend.cpu.codegen.kernel import Kernel as Kernel
from jaxnet.backend.cpu.codegen.view import View as View
