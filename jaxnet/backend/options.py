"""Every option that we give XLA. One that a JAX version does not know is left out."""

import functools
import operator
import os
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxnet.errors import JaxnetError

USUAL = {
    "xla_cpu_prefer_vector_width": 512,  # Or half of a 512-bit unit stays idle.
    "xla_cpu_copy_insertion_use_region_analysis": True,  # Or each step copies some weights.
}
OPTIONS: dict[str, dict[str, Any]] = {
    "usual": USUAL,
    # The matrix kernels that start sooner, and suit small dense nets.
    "small": USUAL | {"xla_cpu_experimental_ynn_fusion_type": ""},
    # For calls so brief that waking other threads for their branches is a loss.
    "brief": USUAL | {"xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED"},
    # Optimizing random draws would take seconds.
    "once": {"xla_backend_optimization_level": 1},
}

KEPT = 64

_FLOATS = np.dtype(np.float32), np.dtype(np.float64)


def float_type() -> np.dtype[Any]:
    """JAX's default float type: float32, or float64 under `jax.enable_x64`."""
    return _FLOATS[jax.config.jax_enable_x64]


class Compiled:
    """`jax.jit` for our outermost calls, with the `OPTIONS` for that `use`.

    The first `static` arguments, such as a net, decide what is compiled. Code is kept only for the
    latest of them, as each new function or optimizer would otherwise hold memory for good.
    """

    def __init__(self, function: Callable[..., Any], use: str = "usual", static: int = 1) -> None:
        self.function, self.use, self.static = function, use, static
        self._jitted = functools.lru_cache(KEPT)(self._jit)
        self._latest: tuple[tuple[Any, ...], Any] = (), None

    def _jit(self, structure: Any) -> Callable[..., Any]:
        options = {k: v for k, v in OPTIONS[self.use].items() if _is_known(k, v)}

        @functools.wraps(self.function)  # JAX keeps code for as long as its function lives.
        def function(*arguments: Any) -> Any:
            return self.function(*arguments)

        return jax.jit(function, compiler_options=options)

    def __call__(self, *arguments: Any) -> Any:
        check_process()
        static, (before, jitted) = arguments[: self.static], self._latest
        if not (before and all(map(operator.is_, static, before, strict=True))):
            self._latest = static, (jitted := self._jitted(jax.tree.structure(static)))
        return jitted(*arguments)


def check_process() -> None:
    """Raises in a forked child, where JAX would wait for threads that are not there."""
    if _first_process() != os.getpid():
        raise JaxnetError(
            "JAX cannot run in a process that was forked after it started. Use "
            "multiprocessing.get_context('spawn'), or joblib."
        )


_first_process = functools.cache(os.getpid)


def exact() -> Any:
    """Unless the caller chose otherwise, products keep all their digits, on GPUs and TPUs too."""
    return jax.default_matmul_precision(jax.config.jax_default_matmul_precision or "highest")


@functools.cache
def _is_known(name: str, value: Any) -> bool:
    try:
        jax.jit(lambda: (), compiler_options={name: value}).lower().compile()
    except jax.errors.JaxRuntimeError:
        return False
    return True
