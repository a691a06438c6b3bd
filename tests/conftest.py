import os
from pathlib import Path

import jax
import pytest
from hypothesis import HealthCheck, Phase, settings

# Every example compiles, so there are few, and none is shrunk unless asked for.
settings.register_profile(
    "quick",
    max_examples=8,
    deadline=None,
    derandomize=True,
    phases=[Phase.explicit, Phase.generate],
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("thorough", settings.get_profile("quick"), max_examples=40)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))

_compiled = []
jax.monitoring.register_event_duration_secs_listener(
    lambda event, seconds, **details: "backend_compile" in event and _compiled.append(details)
)


@pytest.fixture
def compilations():
    """A list that gains an item each time that XLA compiles."""
    _compiled.clear()
    return _compiled


@pytest.fixture
def float64():
    with jax.enable_x64(True), jax.default_matmul_precision("highest"):
        yield


@pytest.fixture(scope="session")
def data():
    """The folder of other people's models, tables and images."""
    if not os.environ.get("JAXNET_DATA"):
        pytest.skip("JAXNET_DATA does not name a folder of real data")
    return Path(os.environ["JAXNET_DATA"]).resolve()
