"""Trains a small convnet on scikit-learn's 8x8 handwritten digits. Needs no download."""

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import jaxnet

digits = load_digits()
x, x_test, y, y_test = train_test_split(digits.images / 16, digits.target, random_state=0)

net = jaxnet.Net([
    {"type": "input", "out_sx": 8, "out_sy": 8, "out_depth": 1},
    {"type": "conv", "sx": 3, "filters": 16, "pad": 1, "activation": "relu"},
    {"type": "conv", "sx": 3, "filters": 32, "pad": 1, "activation": "relu"},
    {"type": "pool", "sx": 2, "stride": 2},
    {"type": "softmax", "num_classes": 10},
])  # fmt: skip
print(net.summary())

model, history = jaxnet.fit(net, x, y, epochs=30, validation=0.1)
print(f"Test accuracy: {model.evaluate(x_test, y_test)['accuracy']:.1%}")
