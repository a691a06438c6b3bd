"""Trains a digit reader, and writes a page on which ConvNetJS runs it.

Run `npm install convnetjs`, and then `web.py node_modules/convnetjs/build/convnet.js`.
"""

import json
import sys
from pathlib import Path

from sklearn.datasets import load_digits

import jaxnet

library = Path(sys.argv[1]).read_text()
digits = load_digits()
x, y = digits.images / 16, digits.target
net = jaxnet.Net([
    {"type": "input", "out_sx": 8, "out_sy": 8, "out_depth": 1},
    {"type": "conv", "sx": 3, "filters": 16, "pad": 1, "activation": "relu"},
    {"type": "pool", "sx": 2, "stride": 2},
    {"type": "softmax", "num_classes": 10},
])  # fmt: skip
model, history = jaxnet.fit(
    net, x[10:], y[10:], epochs=60, augment={"shift": 1}, learning_rate=0.005
)

data = {"net": jaxnet.convnetjs.to_json(model), "samples": x[:10].reshape(10, 64).tolist()}
page = Path(__file__).with_name("web_template.html").read_text()
page = page.replace("/* data */", json.dumps(data)).replace("/* convnet.js */", library)
Path("digits.html").write_text(page)
jaxnet.plot.curves(history).savefig("web.png")
print("Open digits.html in a browser.")
