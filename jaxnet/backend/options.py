"""Every option that we give XLA. One that a JAX version does not know is left out."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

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

_FLOATS = np.dtype(np.float32), np.dtype(np.float64)


def float_type() -> np.dtype[Any]:
    """JAX's default float type: float32, or float64 under `jax.enable_x64`."""
    return _FLOATS[jax.config.jax_enable_x64]


class Compiled:
    """`jax.jit` for our outermost calls, with the `OPTIONS` for that `use`."""

    def __init__(self, function: Callable[..., Any], use: str = "usual", **settings: Any) -> None:
        self.function, self.use, self.settings = function, use, settings

    @functools.cached_property
    def _jitted(self) -> Callable[..., Any]:
        options = {k: v for k, v in OPTIONS[self.use].items() if _is_known(k, v)}
        return jax.jit(self.function, compiler_options=options, **self.settings)

    def __call__(self, *arguments: Any) -> Any:
        return self._jitted(*arguments)


@functools.cache
def _is_known(name: str, value: Any) -> bool:
    try:
        jax.jit(lambda: (), compiler_options={name: value}).lower().compile()
    except jax.errors.JaxRuntimeError:
        return False
    return True
