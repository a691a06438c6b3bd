"""Fits a curve to noisy points of x sin x."""

import numpy as np
from matplotlib import pyplot

import jaxnet

rng = np.random.default_rng(0)
x = rng.uniform(-5, 5, 100)
y = x * np.sin(x) + rng.normal(0, 0.2, 100)

net = jaxnet.Net([
    {"type": "input", "out_depth": 1},
    {"type": "fc", "num_neurons": 20, "activation": "relu"},
    {"type": "fc", "num_neurons": 20, "activation": "sigmoid"},
    {"type": "regression", "num_neurons": 1},
])  # fmt: skip
model, _ = jaxnet.fit(net, x, y, epochs=500, learning_rate=0.01, standardize=True)

grid = np.linspace(-5, 5, 200)
r2 = model.evaluate(grid, grid * np.sin(grid))["r2"]
print(f"R² against the true curve: {r2:.3f}")

figure, ax = pyplot.subplots(layout="constrained")
ax.plot(x, y, ".", grid, model.predict(grid))
figure.savefig("regression_1d.png")
