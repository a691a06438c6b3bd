"""Tells three kinds of pulse apart, in noisy traces of unequal lengths."""

import numpy as np
from matplotlib import pyplot

import jaxnet

rng = np.random.default_rng(0)


def trace(kind):
    steps = rng.integers(60, 129)
    start, width = rng.integers(5, steps // 3), rng.integers(20, steps // 2)
    ramp = np.linspace(0, 1, width)
    signal = rng.normal(size=steps)
    signal[start : start + width] += 5 * {"flat": 1, "rising": ramp, "falling": 1 - ramp}[kind]
    return signal


y = rng.choice(["flat", "rising", "falling"], 900)
x = [trace(kind) for kind in y]

net = jaxnet.Net([
    {"type": "input", "length": 128, "out_depth": 1},
    {"type": "conv", "sx": 7, "filters": 16, "pad": "same", "activation": "relu"},
    {"type": "pool", "sx": 4, "stride": 4},
    {"type": "gru", "num_neurons": 32, "bidirectional": True},
    {"type": "global_maxpool"},
    {"type": "softmax", "num_classes": 3},
])  # fmt: skip
model, history = jaxnet.fit(net, x[:600], y[:600], epochs=30, standardize=True)
accuracy = model.evaluate(x[600:], y[600:])["accuracy"]
print(f"Test accuracy: {accuracy:.1%}")

figure, axes = pyplot.subplots(2, 3, figsize=(9, 4), sharex=True, sharey=True, layout="constrained")
for ax, signal, truth, guess in zip(
    axes.flat, x[600:], y[600:], model.predict(x[600:]), strict=False
):
    ax.plot(signal, linewidth=1)
    ax.set_title(f"{truth}, read as {guess}")
figure.savefig("signals.png")
