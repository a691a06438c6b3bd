import jax
import numpy as np

from jaxnet import layers
from tests.support.nets import assert_close
from tests.support.reference import each_case


def arrays(lists):
    return {name: np.array(values) for name, values in lists.items()}


@each_case("pytorch")
def test_outputs_and_running_statistics_match_pytorch(case, float64):
    options, params = dict(case["def"]), arrays(case["params"])
    layer = layers.REGISTRY[options.pop("type")](**options)
    state, train = layer.init_state(np.shape(case["calls"][0]["x"])[1:]), jax.jit(layer.train)
    for call in case["calls"]:
        x = np.array(call["x"])
        if call["training"]:
            y, state = train(params, x, layers.Context(None, state, np.ones(len(x), bool)))
        else:
            y = jax.jit(layer.apply)(params | state, x)
        assert_close((y, state), (np.array(call["y"]), arrays(call["state"])))
