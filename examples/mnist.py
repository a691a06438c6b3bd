"""ConvNetJS's MNIST demo: random 24x24 crops. `mnist.py [NPZ]` downloads without a path."""

import sys

from matplotlib import pyplot
from sklearn.datasets import fetch_openml

import jaxnet
from jaxnet import images, plot

if len(sys.argv) > 1:
    train, test = images.load(sys.argv[1]), images.load(sys.argv[1], part="test")
else:
    x, y = fetch_openml("mnist_784", version=1, return_X_y=True, as_frame=False)
    x, y = x.reshape(-1, 28, 28, 1).astype("uint8"), y.astype(int)
    train, test = images.Images(x[:60_000], y[:60_000]), images.Images(x[60_000:], y[60_000:])

net = jaxnet.Net([
    {"type": "input", "out_sx": 24, "out_sy": 24, "out_depth": 1},
    {"type": "conv", "sx": 5, "filters": 8, "pad": 2, "activation": "relu"},
    {"type": "pool", "sx": 2, "stride": 2},
    {"type": "conv", "sx": 5, "filters": 16, "pad": 2, "activation": "relu"},
    {"type": "pool", "sx": 3, "stride": 3},
    {"type": "softmax", "num_classes": 10},
])  # fmt: skip
model, history = jaxnet.fit(net, train.x, train.y, augment={"crop": 24}, epochs=5, validation=0.05)
accuracy = model.evaluate(test.x, test.y)["accuracy"]
print(f"Test accuracy: {accuracy:.1%}")

figure, axes = pyplot.subplots(2, 2, figsize=(10, 7), layout="constrained")
plot.curves(history, ax=axes[0, 0])
plot.mistakes(model, test.x, test.y, ax=axes[0, 1])
plot.filters(model, ax=axes[1, 0])
plot.activations(model, test.x[0], "relu1", ax=axes[1, 1])
figure.savefig("mnist.png")
