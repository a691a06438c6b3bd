"""ConvNetJS's CIFAR-10 demo. `cifar10.py [NPZ]` downloads 20,000 photos without a path."""

import sys

from matplotlib import pyplot
from sklearn.datasets import fetch_openml

import jaxnet
from jaxnet import images, plot

if len(sys.argv) > 1:
    train, test = images.load(sys.argv[1]), images.load(sys.argv[1], part="test")
else:
    x, y = fetch_openml("CIFAR_10_small", version=1, return_X_y=True, as_frame=False)
    x, y = x.reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1).astype("uint8"), y.astype(int)
    train, test = images.Images(x[:18_000], y[:18_000]), images.Images(x[18_000:], y[18_000:])

defs = [{"type": "input", "out_sx": 32, "out_sy": 32, "out_depth": 3}]
for filters in (16, 20, 20):
    defs.append({"type": "conv", "sx": 5, "filters": filters, "pad": 2, "activation": "relu"})
    defs.append({"type": "pool", "sx": 2, "stride": 2})
net = jaxnet.Net([*defs, {"type": "softmax", "num_classes": 10}])

model, _ = jaxnet.fit(net, train.x, train.y, augment={"flip": True, "shift": 2}, standardize=True)
accuracy = model.evaluate(test.x, test.y)["accuracy"]
print(f"Test accuracy: {accuracy:.1%}")

figure, axes = pyplot.subplots(1, 3, figsize=(14, 4.5), layout="constrained")
plot.filters(model, ax=axes[0])
plot.gradients(model, test.x[0], test.y[0], "conv1", ax=axes[1])
plot.confusion(model, test.x, test.y, ax=axes[2])
figure.savefig("cifar10.png")
