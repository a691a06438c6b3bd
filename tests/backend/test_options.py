import numpy as np

from jaxnet.backend import Compiled, options


def test_an_option_that_xla_has_dropped_is_left_out(monkeypatch):
    monkeypatch.setitem(options.OPTIONS, "usual", options.USUAL | {"xla_cpu_renamed": True})
    assert Compiled(lambda x: 2 * x)(np.float32(3)) == 6
