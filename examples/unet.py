"""A small U-Net finds the strokes of digits in noise. `unet.py [NPZ]` takes MNIST's."""

import sys

import numpy as np
from matplotlib import pyplot
from scipy.ndimage import zoom
from sklearn.datasets import load_digits

import jaxnet

if sys.argv[1:]:
    clean = jaxnet.images.load(sys.argv[1]).x[:3000, ..., 0] / 255
else:
    clean = zoom(load_digits().images / 16, (1, 3.5, 3.5), order=1)
masks, x = clean > 0.5, clean + np.random.default_rng(0).normal(0, 0.15, clean.shape)

conv = {"type": "conv", "sx": 3, "pad": "same", "activation": "relu"}
grow = {"type": "deconv", "sx": 2, "stride": 2, "activation": "relu"}
net = jaxnet.Net([
    {"type": "input", "out_sx": 28, "out_sy": 28, "out_depth": 1},
    {**conv, "filters": 16, "name": "whole"},
    {"type": "pool", "sx": 2},
    {**conv, "filters": 32, "name": "half"},
    {"type": "pool", "sx": 2},
    {**conv, "filters": 32},
    {**grow, "filters": 32, "name": "up"},
    {**conv, "filters": 32, "inputs": ["half", "up"], "merge": "concat"},
    {**grow, "filters": 16, "name": "top"},
    {**conv, "filters": 16, "inputs": ["whole", "top"], "merge": "concat"},
    {"type": "softmax", "num_classes": 2, "each": True},
])  # fmt: skip
model, _ = jaxnet.fit(net, x[300:], masks[300:], augment={"shift": 2}, learning_rate=0.003)
iou = model.evaluate(x[:300], masks[:300])["per_class"]["iou"][1]
print(f"IoU of the strokes: {iou:.3f}")

figure, axes = pyplot.subplots(3, figsize=(8, 4), layout="constrained")
rows = {"Input": x[:8], "Truth": masks[:8], "Predicted": model.predict(x[:8])}
for ax, (name, pictures) in zip(axes, rows.items(), strict=True):
    ax.imshow(np.hstack(pictures), cmap="gray")
    ax.set(ylabel=name, xticks=[], yticks=[])
figure.savefig("unet.png")
