"""Squeezes digits through two neurons, and maps where each one lands."""

from matplotlib import pyplot
from sklearn.datasets import load_digits

import jaxnet

x, digit = load_digits(return_X_y=True)
x = x / 16
wide = {"type": "fc", "num_neurons": 50, "activation": "tanh"}
narrow = {"type": "fc", "num_neurons": 2, "name": "code"}
ends = {"type": "input", "out_depth": 64}, {"type": "regression", "num_neurons": 64}
net = jaxnet.Net([ends[0], wide, wide, narrow, wide, wide, ends[1]])

model, _ = jaxnet.fit(net, x, x, epochs=150, learning_rate=0.002)
explained = 1 - model.evaluate(x, x)["rmse"] ** 2 / x.var(axis=0).mean()
print(f"Two numbers keep {explained:.0%} of the variance.")

figure, ax = pyplot.subplots(layout="constrained")
code = model.features(x, "code")
points = ax.scatter(*code.T, c=digit, s=8, cmap="tab10")
figure.legend(*points.legend_elements(), title="digit", loc="outside right")
figure.savefig("autoencoder.png")
