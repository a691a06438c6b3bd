"""Shark's way: a fully connected FFNet, trained on all rows at once by Rprop and by L-BFGS."""

from matplotlib import pyplot
from sklearn.datasets import make_moons

import jaxnet

x, y = make_moons(200, noise=0.15, random_state=0)
net = jaxnet.FFNet([2, 4, 3, 2], hidden="fast_sigmoid", connections="full", loss="softmax")
print(net.summary())

figure, axes = pyplot.subplots(1, 2, figsize=(10, 4), layout="constrained")
accuracies = {}
for ax, method in zip(axes, ["rprop", "lbfgs"], strict=True):
    model, _ = jaxnet.fit(net, x, y, method=method, l2_decay=0.01)
    accuracies[method] = model.evaluate(x, y)["accuracy"]
    jaxnet.plot.boundary(model, x, y, ax=ax)
    ax.set_title(f"{method}: {accuracies[method]:.1%}", loc="left")
figure.savefig("ffnet.png")
