import os
import shutil
from pathlib import Path

import jax
import pytest
from hypothesis import HealthCheck, Phase, settings

import jaxnet
from tests.support.tables import QUICK, shop

os.environ["MPLBACKEND"] = "agg"
os.environ["JAXNET_CACHE"] = ""
os.environ["PYTHONPATH"] = str(Path(__file__).parents[1])  # For the processes that tests start.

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


@pytest.fixture(scope="session")
def magic():
    """A small, repeatable search on `shop`."""
    return jaxnet.MagicNet(**QUICK).fit(shop(), "verdict")


@pytest.fixture(scope="session")
def convnetjs_file():
    """The path of ConvNetJS's script."""
    path = Path(os.environ.get("NODE_PATH", ""), "convnetjs", "build", "convnet.js")
    if not path.exists() and not os.environ.get("CI"):
        pytest.skip("NODE_PATH does not hold the package convnetjs")
    return path


@pytest.fixture
def page():
    """A tab in headless Chromium, in which any script error fails the test."""
    if not shutil.which("chromium") and not os.environ.get("CI"):
        pytest.skip("chromium is not on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        tab, errors = (
            playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(),
            [],
        )
        tab.on("pageerror", lambda error: errors.append(error))
        yield tab
        assert errors == []
