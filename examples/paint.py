"""Paints a picture by learning the colour at each position. `paint.py [PICTURE]`"""

import sys

import numpy as np
from matplotlib import cbook, pyplot

import jaxnet

path = sys.argv[1] if sys.argv[1:] else cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)
picture = np.broadcast_to(jaxnet.images.load(path, size=96).x[0], (96, 96, 3)) / 255
positions, colours = np.indices((96, 96)).reshape(2, -1).T, picture.reshape(-1, 3)

hidden = [{"type": "fc", "num_neurons": 48, "activation": "relu"}] * 6
net = jaxnet.Net(
    [{"type": "input", "out_depth": 2}, *hidden, {"type": "regression", "num_neurons": 3}]
)
model, _ = jaxnet.fit(net, positions, colours, epochs=200, batch_size=128, standardize=True)
r2 = model.evaluate(positions, colours)["r2"]
print(f"R²: {r2:.3f}")

painting = model.predict(positions).reshape(picture.shape).clip(0, 1)
pyplot.imsave("paint.png", np.hstack([picture, painting]).repeat(4, axis=0).repeat(4, axis=1))
