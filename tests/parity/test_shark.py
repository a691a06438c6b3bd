import jax
import numpy as np
import pytest

from jaxnet import FFNet, shark
from tests.support.nets import assert_close
from tests.support.reference import read

NEURONS = {
    "Logistic": "logistic",
    "Tanh": "tanh",
    "FastSigmoid": "fast_sigmoid",
    "Rectifier": "relu",
    "Linear": "linear",
}
CONNECTIONS = {"Normal": "normal", "InputOutputShortcut": "shortcut", "Full": "full"}
CASES = [
    pytest.param(case, id=case["name"], marks=[pytest.mark.slow] if i % 9 else [])
    for i, case in enumerate(read("shark_ffnet"))
]


def net_of(case):
    hidden, output = case["hidden_neuron"], case["output_neuron"]
    return FFNet(
        case["layers"],
        NEURONS[hidden["type"]],
        NEURONS[output["type"]],
        CONNECTIONS[case["connectivity"]],
        case["bias"],
        hidden.get("dropout_probability", 0),
        output.get("dropout_probability", 0),
    )


@pytest.mark.parametrize("case", CASES)
def test_an_ffnet_matches_shark(case, float64):
    net, starts = net_of(case), np.cumsum([0, *case["layers"]])
    theirs = {
        k: np.array(v, float) for k, v in case.items() if k.startswith(("weighted", "neuron"))
    }
    vector, x = np.array(case["parameter_vector"], float), np.array(case["inputs"], float)
    # Where Shark's full delta was not recorded, one on the outputs alone must give its derivative.
    on_outputs = np.zeros_like(theirs["neuron_responses"])
    on_outputs[starts[-2] :] = np.transpose(case["coefficients"])
    usual = {"delta": on_outputs, "parameter_derivative": theirs["weighted_parameter_derivative"]}
    delta = case.get("full_delta", usual)

    @jax.jit
    def everything(vector, x):
        params = shark.from_vector(net, vector)
        outputs, backward = jax.vjp(net.apply, params, x)
        grads, dx = backward(np.array(case["coefficients"], float))
        responses, backward = jax.vjp(lambda params: shark.responses(net, params, x), params)
        layers = []
        for i, end in enumerate(starts[1:-1]):
            width = params[f"fc{i + 1}"]["w"].shape[0]
            layers.append(shark.eval_layer(net, params, i, responses[:, end - width : end]))
        full = backward(np.array(delta["delta"], float).T)[0]
        vectors = [shark.to_vector(net, tree) for tree in (params, grads, full)]
        return outputs, responses.T, layers, dx, *vectors

    outputs, responses, layers, dx, back, grads, full = everything(vector, x)

    assert net.num_params == case["number_of_parameters"]
    assert_close(back, vector)
    assert_close(outputs, np.array(case["outputs"]))
    assert_close(responses, theirs["neuron_responses"])
    assert_close(layers, [np.array(layer) for layer in case["eval_layer"]])
    assert_close(dx, theirs["weighted_input_derivative"])
    assert_close(grads, theirs["weighted_parameter_derivative"])
    assert_close(full, np.array(delta["parameter_derivative"]))
