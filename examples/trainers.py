"""Trains the same net with each of ConvNetJS's methods, and compares their losses."""

from matplotlib import pyplot
from sklearn.datasets import load_digits

import jaxnet

x, y = load_digits(return_X_y=True)
hidden = {"type": "fc", "num_neurons": 20, "activation": "relu"}
net = jaxnet.Net(
    [{"type": "input", "out_depth": 64}, hidden, hidden, {"type": "softmax", "num_classes": 10}]
)

figure, ax = pyplot.subplots(layout="constrained")
accuracies = {}
for method in ("sgd", "nesterov", "adagrad", "windowgrad", "adadelta", "adam"):
    _, history = jaxnet.fit(net, x / 16, y, method=method, batch_size=8, l2_decay=0.001, epochs=40)
    accuracies[method] = history["accuracy"][-1]
    ax.semilogy(range(1, 41), history["loss"], label=method)
    print(f"{method:10} {accuracies[method]:.1%}")

ax.set(xlabel="epoch", ylabel="training loss")
ax.legend()
figure.savefig("trainers.png")
