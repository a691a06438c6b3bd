"""Tells two spirals apart, and draws the boundary."""

import numpy as np

import jaxnet

turn, y = np.tile(np.linspace(0.1, 1, 100), 2), np.repeat([0, 1], 100)
angle = 2.5 * np.pi * turn + np.pi * y
x = 5 * turn[:, None] * np.stack([np.sin(angle), np.cos(angle)], axis=1)
x += np.random.default_rng(0).normal(0, 0.1, x.shape)

hidden = {"type": "fc", "num_neurons": 16, "activation": "tanh"}
net = jaxnet.Net(
    [{"type": "input", "out_depth": 2}, hidden, hidden, {"type": "softmax", "num_classes": 2}]
)
model, _ = jaxnet.fit(net, x, y, epochs=300, learning_rate=0.01)
accuracy = model.evaluate(x, y)["accuracy"]
print(f"Accuracy: {accuracy:.1%}")

jaxnet.plot.boundary(model, x, y).savefig("classify_2d.png")
